_kinetics = "tsm_imagenet-pretrained-mobilenetv2_8xb16-1x1x8-100e_kinetics400-rgb"
model = dict(
    type="StreamRecognizer",
    pretrained=f"https://download.openmmlab.com/mmaction/v1.0/recognition/tsm/{_kinetics}/{_kinetics}_20230414-401127fd.pth",
    backbone=dict(type="ImageBackbone", name="mobilenetv2_100.ra_in1k", shift=dict(ratio=1 / 8)),
)
del _kinetics
