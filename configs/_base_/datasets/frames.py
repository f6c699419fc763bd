"""Data loaders for models with `model.sampling`, from which SamplingHook prepends each pipeline's loading transform."""

train_pipeline = [
    dict(type="JitterEdges", ratio=0.2),
    dict(type="StretchClip", size=(224, 224)),
    dict(type="MirrorClip", chance=0.5),
    dict(type="JitterColour", hue=0.05, saturation=1.5, value=1.5),
    dict(type="JitterBoxes", ratio=0.1),
    dict(type="PackClip"),
]
# Export reads the size from the test loader's pipeline.
test_pipeline = [dict(type="StretchClip", size=(224, 224)), dict(type="PackClip")]

train_dataloader = dict(
    batch_size=8,
    num_workers=2,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(split="train", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=8,
    num_workers=2,
    sampler=dict(type="VideoSampler"),
    dataset=dict(split="test", pipeline=test_pipeline, test_mode=True),
)
test_dataloader = val_dataloader
del train_pipeline, test_pipeline  # only the loaders' copies have any effect
