"""A very small per-person model for the videos of `mmedge data synth`."""

_base_ = ["../_base_/datasets/frames.py", "../_base_/default_runtime.py"]

model = dict(
    type="StreamRecognizer",
    pretrained=False,
    backbone=dict(
        type="ImageBackbone",
        name="resnet10t",
        options=dict(stem_width=16, channels=(16, 16, 24, 32), output_stride=16, zero_init_last=False),
        shift=dict(ratio=1 / 2),
    ),
    head=dict(type="PerPersonHead", num_classes=3, dropout=0, bands=1),
    sampling=dict(clip_len=5, fps=30, interval=2),
)

data, resize = dict(type="ActionBoxDataset", data_root="data/synth"), dict(type="StretchClip", size=(96, 64))
train_pipeline = [dict(type="JitterEdges", ratio=0.1), resize, dict(type="MirrorClip"), dict(type="PackClip")]
train_dataloader = dict(
    num_workers=0, sampler=dict(type="InfiniteSampler"), dataset=dict(data, pipeline=train_pipeline)
)
val_dataloader = dict(num_workers=0, dataset=dict(data, pipeline=[resize, dict(type="PackClip")]))
test_dataloader = val_dataloader
val_evaluator = dict(type="ActionBoxMetric")
test_evaluator = val_evaluator
del data, resize, train_pipeline

train_cfg = dict(type="IterBasedTrainLoop", max_iters=160, val_interval=160)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=1e-2, betas=(0.9, 0.95), weight_decay=0.05))
param_scheduler = [dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False)]
auto_scale_lr = dict(enable=False, base_batch_size=8)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=80))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
