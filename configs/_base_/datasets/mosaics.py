"""YOWO-Stream's data loaders. The mosaics_*.py configs add the data source."""

_base_ = "./frames.py"

train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type="ActionBoxDataset",
        pipeline=[
            dict(type="MosaicClip", size=(256, 192), chance=0.45, zoom=(0.65, 1.4)),
            dict(type="MirrorClip", chance=0.5),
            dict(type="JitterColour", hue=0.03, saturation=1.4, value=1.4),
            dict(type="PackClip"),
        ],
    ),
)
val_dataloader = dict(
    dataset=dict(type="ActionBoxDataset", pipeline=[dict(type="StretchClip", size=(256, 192)), dict(type="PackClip")])
)
test_dataloader = val_dataloader
val_evaluator = dict(type="ActionBoxMetric")
test_evaluator = val_evaluator
