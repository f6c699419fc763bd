from types import SimpleNamespace

import numpy as np

from mmedge.formats.manifest import DetectorManifest
from mmedge.runtime.inference.person_detector import BundledDetector


def test_bundled_detector_finds_every_person_of_a_crowd_with_many_candidates():
    expected_boxes = np.float32([[x, y, x + 20, y + 40] for x in range(0, 320, 32) for y in range(0, 320, 64)])
    boxes = expected_boxes.repeat(40, axis=0)
    outputs = dict(person_box=boxes[None], person_score=np.linspace(0.9, 0.5, len(boxes))[None])
    manifest = DetectorManifest(
        input_size=(320, 320), candidates=len(boxes), every=1, min_score=0.4, nms_iou=0.5, graph_sha256=""
    )
    detector = BundledDetector(manifest, SimpleNamespace(run=lambda *inputs: outputs))
    np.testing.assert_allclose(detector(np.zeros((320, 320, 3), np.uint8))[:, :4], expected_boxes)
