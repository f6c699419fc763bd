"""Made by `mmedge data import`. It may be edited, and moved with its folder."""

_base_ = __import__("mmedge").config_file("_base_/own_boxes.py")

work_dir = "{{ fileDirname }}/work"
train_dataloader = dict(dataset=dict(data_root="{{ fileDirname }}"))
val_dataloader = test_dataloader = train_dataloader

model = dict(head=dict(num_classes=2))
train_cfg = dict(max_iters=200, val_interval=100)

# Everyone is labelled with exactly one action, so the actions compete. Remove this to allow several at once, or none.
model.update(_base_.one_at_a_time)
