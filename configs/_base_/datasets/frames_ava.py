_base_ = ["./frames.py", "./ava_source.py"]

train_dataloader = dict(dataset=dict(_base_.ava, type="ActionBoxDataset", idle_frames=False))
val_dataloader = dict(dataset=dict(_base_.ava, type="ActionBoxDataset", split="val"))
test_dataloader = val_dataloader
val_evaluator = dict(type="ActionBoxMetric")
test_evaluator = val_evaluator
