import shutil

import numpy as np
import pytest
from commands import REPO

from mmedge.core.detections import SelectionConfig
from mmedge.formats.manifest import Manifest
from mmedge.runtime import Detections, Model

BAR_WIDTH = 24  # pads a 16x32 frame to the stored bundles' 64x32 input


@pytest.mark.parametrize("name", ["dsconv_lstm", "frame_cache", "yowo_stream", "yowov2"])
def test_stored_bundle_scores_a_portrait_frame_as_its_padded_copy(name, tmp_path):
    bundle = shutil.copytree(REPO / "tests/formats/v1" / name / "bundle", tmp_path / "bundle")
    Manifest.read(bundle).write(bundle, selection=SelectionConfig(min_score=0))
    model = Model.load(bundle, "onnxruntime", "fp32")
    box, offset = np.array([[2, 4, 9, 30]]), np.array([BAR_WIDTH, 0] * 2)
    stream, padded_stream = model.stream(detector=lambda rgb: box), model.stream(detector=lambda rgb: box + offset)
    for image in np.random.default_rng(0).integers(0, 256, (3, 32, 16, 3), np.uint8):
        actual = stream.push(image)
        expected = padded_stream.push(np.pad(image, ((0, 0), (BAR_WIDTH, BAR_WIDTH), (0, 0))))
    expected_scores = expected.scores
    if isinstance(expected, Detections):
        expected_boxes = (expected.boxes - offset).clip(0, [16, 32] * 2)
        is_visible = expected_boxes[:, 2] > expected_boxes[:, 0]
        assert is_visible.any()
        np.testing.assert_allclose(actual.boxes, expected_boxes[is_visible], atol=1e-3)
        expected_scores = expected.scores[is_visible]
    np.testing.assert_allclose(actual.scores, expected_scores, rtol=1e-6)
