"""UCF101, split 1 (Soomro, Zamir and Shah, 2012)."""

_base_ = "./frames.py"

train_dataloader = dict(dataset=dict(type="ActionVideoDataset", data_root="data/ucf101"))
val_dataloader = dict(batch_size=2, dataset=train_dataloader["dataset"])
test_dataloader = val_dataloader
val_evaluator = dict(type="ActionVideoMetric")
test_evaluator = val_evaluator
