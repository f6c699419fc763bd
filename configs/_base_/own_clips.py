"""A whole-frame model on the bundled model's backbone, for clips with one label each."""

_base_ = [
    "./models/dsconv_lstm_mobilenetv2.py",
    "./datasets/videos.py",
    "./schedules/adamw_light.py",
    "./default_runtime.py",
]

model = dict(
    pretrained="mmedge://bundled",
    backbone=dict(name="mobilenetv4_conv_small.e2400_r224_in1k", stop_before="blocks.4"),
    sampling=dict(clip_len=20, fps=15),
)

train_dataloader = dict(num_workers=0, sampler=dict(type="InfiniteSampler"), dataset=dict(from_boxes=True))
val_dataloader = test_dataloader = dict(num_workers=0, dataset=dict(from_boxes=True, split="val"))

default_hooks = dict(checkpoint=dict(by_epoch=False, interval=100))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
