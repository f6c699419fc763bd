_base_ = [
    "../_base_/models/yowov2_medium.py",
    "../_base_/datasets/ava.py",
    "../_base_/schedules/yowov2_10e.py",
    "../_base_/default_runtime.py",
]
