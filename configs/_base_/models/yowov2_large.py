model = dict(
    type="YOWOv2",
    backbone=dict(type="ElanNet", size="large"),
    neck=dict(type="ElanPAFPN", size="large"),
    motion_backbone=dict(type="ResNeXt3d"),
    head=dict(type="FusionHead", num_classes=80, width=256, activation="silu"),
    pretrained=[
        "https://github.com/yjh0410/FreeYOLO/releases/download/weight/yolo_free_large_coco.pth",
        "https://github.com/yjh0410/PyTorch_YOWO/releases/download/yowo-weight/resnext-101-kinetics.pth",
    ],
)
