"""The authors' schedule for UCF101-24."""

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=8, val_interval=1)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

optim_wrapper = dict(optimizer=dict(type="AdamW", lr=1e-4, weight_decay=5e-4), accumulative_counts=16)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.00066667, by_epoch=False, end=500),
    dict(type="MultiStepLR", milestones=[2, 3, 4, 5], gamma=0.5),
]
auto_scale_lr = dict(enable=False, base_batch_size=8)
