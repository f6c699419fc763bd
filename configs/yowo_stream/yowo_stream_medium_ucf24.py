_base_ = [
    "../_base_/models/yowo_stream_medium.py",
    "../_base_/datasets/mosaics_ucf24.py",
    "../_base_/schedules/yowo_stream_12e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    head=dict(num_classes=24),
    box_classifier=dict(loss="ce", label_smoothing=0.1),  # one action at a time
    shares=(0.1, 0.8, 0.55),
    sampling=dict(fps=25),
)

_base_.train_dataloader.dataset.pipeline[0].size = (384, 288)
_base_.val_dataloader.dataset.pipeline[0].size = (384, 288)
_base_.test_dataloader.dataset.pipeline[0].size = (384, 288)
