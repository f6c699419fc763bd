_base_ = [
    "../_base_/models/yowov2_medium.py",
    "../_base_/datasets/ucf24.py",
    "../_base_/schedules/yowov2_8e.py",
    "../_base_/default_runtime.py",
]

model = dict(head=dict(num_classes=24), test_cfg=dict(mode="per_class"))
