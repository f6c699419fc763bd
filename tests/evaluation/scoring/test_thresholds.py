import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmedge.evaluation.scoring.frame_map import ClassDetections
from mmedge.evaluation.scoring.thresholds import compute_operating_point, suggest_operating_point


def compute_f1(point):
    return 2 * point.precision * point.recall / (point.precision + point.recall) if point and point.recall else 0


@given(st.lists(st.tuples(st.floats(0.1, 1), st.booleans()), min_size=1), st.integers(5, 95))
def test_suggest_operating_point_maximizes_f1(rows, threshold_percent):
    scores, is_true_positive = map(np.array, zip(*rows, strict=True))
    detections = ClassDetections(scores, is_true_positive, int(is_true_positive.sum()) + 1)
    other_point = compute_operating_point(detections, threshold_percent / 100)
    assert compute_f1(suggest_operating_point(detections)) >= compute_f1(other_point) - 1e-12
