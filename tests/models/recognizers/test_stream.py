"""The stateful recognizer."""

import torch
from model_builders import build_recognizer, load_frame_cache_config

from mmedge.models.streaming.base import flatten_clips, unflatten_clips
from mmedge.models.streaming.state_context import StateContext


@torch.no_grad()
def test_step_clips_skips_backbone_for_features():
    model = build_recognizer(load_frame_cache_config("resnet10_synth"))
    clips = torch.rand(2, 3, 4, 32, 32) * 255
    features = unflatten_clips(model.backbone(flatten_clips(clips), StateContext(None, 4)), 4).transpose(1, 2)
    outputs, _ = model.step_clips(features, None, input_kind="features")
    torch.testing.assert_close(outputs["cls"], model(clips))
