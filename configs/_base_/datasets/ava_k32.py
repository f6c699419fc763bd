_base_ = "./ava.py"

_base_.train_dataloader.dataset.pipeline[0].clip_len = 32
_base_.val_dataloader.dataset.pipeline[0].clip_len = 32
_base_.test_dataloader.dataset.pipeline[0].clip_len = 32
