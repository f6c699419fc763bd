model = dict(
    type="StreamRecognizer",
    pretrained=True,
    backbone=dict(type="ImageBackbone", name="swin_tiny_patch4_window7_224.ms_in1k", shift=dict(ratio=1 / 8)),
)
