_base_ = [
    "../_base_/models/tsm_mobilevit.py",
    "../_base_/datasets/frames_ucf101.py",
    "../_base_/schedules/sgd_25e.py",
    "../_base_/default_runtime.py",
]

model = dict(head=dict(type="WholeFrameHead", num_classes=101), sampling=dict(clip_len=8, fps=25, interval=8))

_base_.train_dataloader.dataset.pipeline[1].size = (256, 256)
_base_.val_dataloader.dataset.pipeline[0].size = (256, 256)
_base_.test_dataloader.dataset.pipeline[0].size = (256, 256)
