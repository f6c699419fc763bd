"""The light model on fold 1 of Weizmann (Blank et al., ICCV 2005), sized for one CPU core."""

_base_ = [
    "../_base_/models/dsconv_lstm_mobilenetv2.py",
    "../_base_/datasets/videos.py",
    "../_base_/schedules/adamw_light.py",
    "../_base_/default_runtime.py",
]

model = dict(head=dict(num_classes=10), sampling=dict(fps=25))

data = dict(data_root="data/weizmann", fold=1)
train_dataloader = dict(num_workers=0, sampler=dict(type="InfiniteSampler"), dataset=data)
test_dataloader = dict(num_workers=0, dataset=data)
del data

val_cfg = val_dataloader = val_evaluator = None  # a fold has no validation set
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=100))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
