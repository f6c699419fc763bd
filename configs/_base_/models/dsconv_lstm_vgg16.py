"""The paper's layer sizes, derived from its parameter counts."""

model = dict(
    type="StreamRecognizer",
    pretrained=True,
    backbone=dict(type="ImageBackbone", name="vgg16.tv_in1k", frozen=True, stop_before="pre_logits"),
    neck=dict(type="ConvLSTM", hidden_channels=1024, depth_multiplier=3),
    head=dict(type="AttentionHead", dropout=0.5),
    sampling=dict(clip_len=40, fps=30),
)
custom_hooks = [dict(type="FeatureCacheHook")]
