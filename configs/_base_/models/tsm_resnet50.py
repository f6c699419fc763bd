_kinetics = "tsm_imagenet-pretrained-r50_8xb16-dense-1x1x8-50e_kinetics400-rgb"
model = dict(
    type="StreamRecognizer",
    pretrained=f"https://download.openmmlab.com/mmaction/v1.0/recognition/tsm/{_kinetics}/{_kinetics}_20220831-f55d3c2b.pth",
    backbone=dict(type="ImageBackbone", name="resnet50.a1_in1k", shift=dict(ratio=1 / 8)),
)
del _kinetics
