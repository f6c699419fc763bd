model = dict(
    type="StreamRecognizer",
    pretrained=True,
    backbone=dict(type="ImageBackbone", name="mobilevit_s.cvnets_in1k", shift=dict(ratio=1 / 8)),
)
