_base_ = [
    "../_base_/models/tsm_mobilenetv2.py",
    "../_base_/datasets/frames_ava.py",
    "../_base_/schedules/sgd_20e.py",
    "../_base_/default_runtime.py",
]

model = dict(head=dict(type="PerPersonHead", num_classes=80), sampling=dict(clip_len=8, fps=30, interval=1))
