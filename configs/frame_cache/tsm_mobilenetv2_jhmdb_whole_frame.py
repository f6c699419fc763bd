"""The JHMDB model and schedule with the whole-frame head, trained on clip-level labels."""

_base_ = "./tsm_mobilenetv2_jhmdb.py"

model = dict(head=dict(type="WholeFrameHead", loss="bce"))

del _base_.train_dataloader.dataset.layouts, _base_.test_dataloader.dataset.layouts
train_dataloader = dict(dataset=dict(type="ActionVideoDataset"))
test_dataloader = dict(batch_size=1, dataset=dict(type="ActionVideoDataset"))
test_evaluator = dict(type="ActionVideoMetric")
