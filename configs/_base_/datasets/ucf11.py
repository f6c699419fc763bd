"""UCF11 (Liu, Luo and Shah, CVPR 2009)."""

_base_ = "./videos.py"

train_dataloader = dict(dataset=dict(data_root="data/ucf11"))
val_dataloader = train_dataloader
test_dataloader = train_dataloader
