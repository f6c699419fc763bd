"""Overrides that change a small YOWO-Stream config to the medium size."""

medium = dict(
    backbone=dict(name="resnet18.a1_in1k", stop_before=None, shift=dict(blocks=[4, 5, 6, 7]), train_from="layer3"),
    motion_backbone=dict(width=48, history=8),
    neck=dict(size="tiny", width=64),
    head=dict(width=64, depth=2),
    sampling=dict(clip_len=4),
)
medium_size = (384, 288)
