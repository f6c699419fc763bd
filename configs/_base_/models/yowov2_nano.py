model = dict(
    type="YOWOv2",
    backbone=dict(type="ShuffleNet"),
    neck=dict(type="ElanPAFPN", size="nano"),
    motion_backbone=dict(type="ShuffleNet", dims=3),
    head=dict(type="FusionHead", num_classes=80, width=64, activation="leaky", separable=True),
    pretrained=[
        "https://github.com/yjh0410/FreeYOLO/releases/download/weight/yolo_free_nano_coco.pth",
        "https://github.com/yjh0410/PyTorch_YOWO/releases/download/yowo-weight/kinetics_shufflenetv2_1.0x_RGB_16_best.pth",
    ],
)
