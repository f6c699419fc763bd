"""Nano on JHMDB from random weights, sized for two CPU cores: small frames and a short schedule at a high rate."""

_base_ = "./yowov2_nano_jhmdb.py"

model = dict(pretrained=False, test_cfg=dict(mode="per_person"))

_base_.train_dataloader.dataset.pipeline[2].size = (128, 96)
_base_.val_dataloader.dataset.pipeline[1].size = (128, 96)
_base_.test_dataloader.dataset.pipeline[1].size = (128, 96)
train_dataloader = dict(batch_size=16, num_workers=1, sampler=dict(type="InfiniteSampler"))

# Split 1 has no validation set, so training runs without validation.
train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=2400)
val_cfg = val_dataloader = val_evaluator = None
optim_wrapper = dict(optimizer=dict(lr=2e-3, weight_decay=0.05), accumulative_counts=1, clip_grad=dict(max_norm=10))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, by_epoch=False, end=50),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False, begin=50),
]
auto_scale_lr = dict(base_batch_size=16)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=100))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
