"""MobileNetV2 with the per-person head on JHMDB split 1, from ImageNet weights, sized for two CPU cores."""

_base_ = ["../_base_/datasets/frames.py", "../_base_/datasets/jhmdb_source.py", "../_base_/default_runtime.py"]

model = dict(
    type="StreamRecognizer",
    pretrained=True,
    backbone=dict(
        type="ImageBackbone",
        name="mobilenetv2_100.ra_in1k",
        shift=dict(blocks=[3, 4, 5, 6, 7, 8, 9]),
        train_from="blocks.3",
        fixed_statistics=True,
    ),
    head=dict(type="PerPersonHead", num_classes=21, dropout=0.3),
    sampling=dict(clip_len=8, fps=30, interval=4),
)

data = dict(_base_.jhmdb, type="ActionBoxDataset")
train_dataloader = dict(num_workers=0, sampler=dict(type="InfiniteSampler"), dataset=data)
test_dataloader = dict(num_workers=0, dataset=data)
test_evaluator = dict(type="ActionBoxMetric")
del data

# Split 1 has no validation set, so training runs without validation.
train_cfg = dict(type="IterBasedTrainLoop", max_iters=400)
val_cfg = val_dataloader = val_evaluator = None
test_cfg = dict(type="TestLoop")
cpu_bf16 = True
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys=dict(head=dict(lr_mult=30))),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=40),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
auto_scale_lr = dict(enable=False, base_batch_size=8)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=100))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
