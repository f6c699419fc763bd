"""The errors that StreamRecognizer's components raise for invalid settings."""

import pytest
from model_builders import build_recognizer, load_frame_cache_config

from mmedge.utils.errors import MMEdgeError


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.backbone.shift.ratio=0.7", "model.backbone.shift is not valid"),
        ("model.backbone.shift.blocks=[9]", "between 0 and 3, got 9"),
        ("model.backbone.train_from=layer9", "no such module"),
        ("model.backbone.name=resnet7", "no model named"),
        ("model.sampling.key_frame=left", "model.sampling is not valid"),
        ("model.head.loss=hinge", r"loss must be one of .* got 'hinge'"),
    ],
)
def test_build_rejects_invalid_setting(option, message):
    with pytest.raises(MMEdgeError, match=message):
        build_recognizer(load_frame_cache_config("resnet10_synth", option))
