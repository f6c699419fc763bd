_base_ = ["./mosaics.py", "./jhmdb_source.py"]

train_dataloader = dict(dataset=_base_.jhmdb)
val_dataloader = dict(dataset=_base_.jhmdb)
test_dataloader = val_dataloader
val_evaluator = dict(video_ious=(0.2, 0.5))
test_evaluator = val_evaluator
