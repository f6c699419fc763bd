model = dict(
    type="YOWOStream",
    pretrained=True,
    backbone=dict(
        type="ImageBackbone",
        name="mobilenetv4_conv_small.e2400_r224_in1k",
        stop_before="blocks.4",
        shift=dict(blocks=[7, 9]),
        train_from="blocks.3.3",
        frozen_depthwise=True,
        fixed_statistics=True,
    ),
    motion_backbone=dict(type="FlowBackbone", width=32, history=6),
    neck=dict(type="ElanPAFPN", size="nano", width=32),
    head=dict(type="FusionHead", num_classes=80, width=32, depth=1, activation="relu", separable=True, cls_weight=0.3),
    box_classifier=dict(loss="bce", dropout=0.4),
    sampling=dict(clip_len=2, fps=30, interval=2, speeds=(0.5, 1, 1, 1, 1.5)),
    shares=(0.1, 0.5, 0.4),
    motion_weight=5,
    test_cfg=dict(mode="voted", min_score=0.02, top_k=20, nms_iou=0.35),
)
# Overrides for single-label data, in which each person has exactly one action.
one_at_a_time = dict(box_classifier=dict(loss="ce", label_smoothing=0.1), shares=(0.1, 0.8, 0.55))
