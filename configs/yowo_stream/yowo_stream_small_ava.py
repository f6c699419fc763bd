_base_ = [
    "../_base_/models/yowo_stream_small.py",
    "../_base_/datasets/mosaics_ava.py",
    "../_base_/schedules/yowo_stream_12e.py",
    "../_base_/default_runtime.py",
]
