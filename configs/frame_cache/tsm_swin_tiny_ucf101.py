_base_ = [
    "../_base_/models/tsm_swin_tiny.py",
    "../_base_/datasets/frames_ucf101.py",
    "../_base_/schedules/sgd_25e.py",
    "../_base_/default_runtime.py",
]

model = dict(head=dict(type="WholeFrameHead", num_classes=101), sampling=dict(clip_len=8, fps=25, interval=8))
