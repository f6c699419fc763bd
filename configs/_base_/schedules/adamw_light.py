train_cfg = dict(type="IterBasedTrainLoop", max_iters=500, val_interval=500)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
cpu_bf16 = True
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=1e-2, weight_decay=1), clip_grad=dict(max_norm=1))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=20),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
auto_scale_lr = dict(enable=False, base_batch_size=6)
