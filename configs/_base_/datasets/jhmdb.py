_base_ = ["./clips.py", "./jhmdb_source.py"]

train_dataloader = dict(dataset=_base_.jhmdb)
val_dataloader = dict(dataset=_base_.jhmdb)
test_dataloader = val_dataloader
val_evaluator = dict(video_ious=(0.2, 0.5))
test_evaluator = val_evaluator

_base_.train_dataloader.dataset.pipeline[0].intervals = (1, 2)
