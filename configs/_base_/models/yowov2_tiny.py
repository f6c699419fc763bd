model = dict(
    type="YOWOv2",
    backbone=dict(type="ElanNet", size="tiny"),
    neck=dict(type="ElanPAFPN", size="tiny"),
    motion_backbone=dict(type="ShuffleNet", widths=(224, 488, 976), dims=3),
    head=dict(type="FusionHead", num_classes=80, width=64, activation="leaky"),
    pretrained=[
        "https://github.com/yjh0410/FreeYOLO/releases/download/weight/yolo_free_tiny_coco.pth",
        "https://github.com/yjh0410/PyTorch_YOWO/releases/download/yowo-weight/kinetics_shufflenetv2_2.0x_RGB_16_best.pth",
    ],
)
