import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmedge.evaluation.scoring.tubes import Tube, compute_tube_iou

BOX = [10, 10, 50, 50]


@given(st.integers(0, 20), st.integers(1, 20), st.integers(0, 20), st.integers(1, 20))
def test_tube_iou_equals_temporal_iou_for_identical_boxes(first_start, first_length, second_start, second_length):
    first = Tube(first_start, np.array([BOX] * first_length))
    second = Tube(second_start, np.array([BOX] * second_length))
    first_frames, second_frames = set(range(first.start, first.end)), set(range(second.start, second.end))
    expected = len(first_frames & second_frames) / len(first_frames | second_frames)
    assert compute_tube_iou(first, second, inclusive=False) == pytest.approx(expected)
