_base_ = "./ucf24.py"

_base_.train_dataloader.dataset.pipeline[0].clip_len = 32
_base_.val_dataloader.dataset.pipeline[0].clip_len = 32
_base_.test_dataloader.dataset.pipeline[0].clip_len = 32
