_base_ = [
    "../_base_/models/dsconv_lstm_mobilenetv2.py",
    "../_base_/datasets/ucf11.py",
    "../_base_/schedules/adamw_light.py",
    "../_base_/default_runtime.py",
]

model = dict(head=dict(num_classes=11))
custom_hooks = [dict(type="FeatureCacheHook", views=2)]  # each view takes about 6 GB

train_dataloader = dict(sampler=dict(type="InfiniteSampler"))
train_cfg = dict(max_iters=5000)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=500))
log_processor = dict(by_epoch=False)
