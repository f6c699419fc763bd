"""The frame-cache paper specifies SGD, step decay and the epoch count, but none of the other values."""

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=20, val_interval=5)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

optim_wrapper = dict(optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=1e-4), clip_grad=dict(max_norm=40))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=500),
    dict(type="MultiStepLR", milestones=[10, 15], gamma=0.1),
]
auto_scale_lr = dict(enable=False, base_batch_size=8)
