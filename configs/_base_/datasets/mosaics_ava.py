_base_ = ["./mosaics.py", "./ava_source.py"]

train_dataloader = dict(dataset=dict(_base_.ava, idle_frames=False))
val_dataloader = dict(dataset=dict(_base_.ava, split="val"))
test_dataloader = val_dataloader
