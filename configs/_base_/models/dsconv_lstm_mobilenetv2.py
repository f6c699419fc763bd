"""A lightweight backbone, truncated at 320 channels, and a narrow LSTM cell."""

model = dict(
    type="StreamRecognizer",
    pretrained=True,
    backbone=dict(type="ImageBackbone", name="mobilenetv2_100.ra_in1k", frozen=True, stop_before="conv_head"),
    neck=dict(type="ConvLSTM", hidden_channels=96, depth_multiplier=1, norm_input=True),
    head=dict(type="AttentionHead", dropout=0.2, label_smoothing=0.1),
    sampling=dict(clip_len=40, fps=30, speeds=(0.85, 1, 1.15)),
)
custom_hooks = [dict(type="FeatureCacheHook", views=6)]
