"""Fine-tunes the bundled model on the videos of `mmedge data synth`."""

_base_ = "../_base_/own_boxes.py"

model = dict(head=dict(num_classes=3))

data = dict(data_root="data/synth", metainfo=dict(classes=["dance", "jump", "stand"]))
train_dataloader = dict(dataset=data)
val_dataloader = test_dataloader = dict(dataset=dict(data, split="test"))
del data
