"""Videos with one action label each, listed by `mmedge data split`."""

_base_ = "./frames.py"

train_dataloader = dict(batch_size=6, dataset=dict(type="ActionVideoDataset"))
val_dataloader = dict(batch_size=2, dataset=dict(type="ActionVideoDataset", split="val"))
test_dataloader = dict(batch_size=2, dataset=dict(type="ActionVideoDataset"))
val_evaluator = dict(type="ActionVideoMetric")
test_evaluator = val_evaluator
