train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=12, val_interval=4)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

cpu_bf16 = True
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=5e-3, betas=(0.9, 0.98), weight_decay=0.15),
    paramwise_cfg=dict(
        norm_decay_mult=0, bias_decay_mult=0, custom_keys={"backbone.net": dict(lr_mult=0.02, decay_mult=0)}
    ),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=50),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, convert_to_iter_based=True),
]
auto_scale_lr = dict(enable=False, base_batch_size=16)
# With a constant momentum, a short run's averaged weights would retain much of the random initialization.
custom_hooks = [dict(type="EMAHook", ema_type="MomentumAnnealingEMA", momentum=0.02, interval=5, update_buffers=True)]
