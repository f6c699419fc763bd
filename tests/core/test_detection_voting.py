"""`select_detections` in the mode "voted"."""

import numpy as np

from mmedge.core.detections import SelectionConfig, select_detections


def select_by_voting(boxes, confidences):
    """Return the detections of a 32x32 input whose first anchor points predict `boxes` with `confidences`."""
    outputs = dict(conf=np.full((21, 1), -20.0), cls=np.zeros((21, 2)), box=np.zeros((21, 4)))
    outputs["conf"][: len(boxes), 0] = np.log(np.divide(confidences, np.subtract(1, confidences)))
    outputs["box"][: len(boxes)] = np.reshape(boxes, (-1, 4))
    return select_detections(outputs, SelectionConfig(mode="voted"), (32, 32), (64, 64), "softmax")


def test_voting_ranks_overlapping_boxes_above_single_box_with_higher_confidence():
    boxes = [[0, 0, 10, 20], [2, 0, 12, 20], [1, 0, 11, 20], [20, 0, 30, 20]]
    detections = select_by_voting(boxes, [0.4, 0.4, 0.4, 0.7])
    np.testing.assert_allclose(detections.boxes, [[2, 0, 22, 40], [40, 0, 60, 40]])
    assert 1 > detections.confidences[0] > detections.confidences[1] > 0
    np.testing.assert_allclose(np.square(detections.scores).sum(axis=1), detections.confidences)


def test_voting_handles_no_boxes_and_zero_area_box():
    assert len(select_by_voting([], [])) == 0
    assert np.isfinite(select_by_voting([[5, 5, 5, 5]], [0.9]).boxes).all()
