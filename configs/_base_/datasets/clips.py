"""YOWOv2's clips and augmentation. The dataset configs in this directory add the data source."""

train_pipeline = [
    dict(type="LoadClip", clip_len=16, fps=30),
    dict(type="JitterEdges", ratio=0.2),
    dict(type="StretchClip", size=(224, 224)),
    dict(type="MirrorClip", chance=0.5),
    dict(type="JitterColour", hue=0.1, saturation=1.5, value=1.5),
    dict(type="PackClip"),
]
# Export reads the clip length, the frame rate and the size from the test loader's pipeline.
test_pipeline = [
    dict(type="LoadClip", clip_len=16, fps=30),
    dict(type="StretchClip", size=(224, 224)),
    dict(type="PackClip"),
]

train_dataloader = dict(
    batch_size=8,
    num_workers=2,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="ActionBoxDataset", split="train", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=8,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="ActionBoxDataset", split="test", pipeline=test_pipeline, test_mode=True),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="ActionBoxMetric")
test_evaluator = val_evaluator
del train_pipeline, test_pipeline  # only the loaders' copies have any effect
