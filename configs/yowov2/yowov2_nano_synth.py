"""A very small Nano for the videos of `mmedge data synth`, and a template for training on a custom boxes.csv."""

_base_ = ["../_base_/models/yowov2_nano.py", "../_base_/datasets/clips.py", "../_base_/default_runtime.py"]

model = dict(
    pretrained=False,
    backbone=dict(widths=(32, 64, 128), depths=(1, 2, 1)),
    motion_backbone=dict(widths=(32, 64, 128), depths=(1, 2, 1)),
    head=dict(num_classes=3, width=32, cls_weight=2),
)

data = dict(data_root="data/synth", layouts=["mmedge"])
load, resize = dict(type="LoadClip", clip_len=8, fps=30), dict(type="StretchClip", size=(96, 64))
train_pipeline = [load, dict(type="JitterEdges", ratio=0.1), resize, dict(type="MirrorClip"), dict(type="PackClip")]
train_dataloader = dict(
    batch_size=16, num_workers=0, sampler=dict(type="InfiniteSampler"), dataset=dict(data, pipeline=train_pipeline)
)
val_dataloader = dict(num_workers=0, dataset=dict(data, pipeline=[load, resize, dict(type="PackClip")]))
test_dataloader = val_dataloader
val_evaluator = dict(video_ious=(0.5,))
test_evaluator = val_evaluator
del data, load, resize, train_pipeline

train_cfg = dict(type="IterBasedTrainLoop", max_iters=240, val_interval=240)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=3e-3, betas=(0.9, 0.95), weight_decay=0.05), clip_grad=dict(max_norm=10)
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=20),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
auto_scale_lr = dict(enable=False, base_batch_size=16)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=80))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
