_base_ = [
    "../_base_/models/yowo_stream_small.py",
    "../_base_/datasets/mosaics_jhmdb.py",
    "../_base_/schedules/yowo_stream_12e.py",
    "../_base_/default_runtime.py",
]

model = dict(_base_.one_at_a_time, head=dict(num_classes=21))
