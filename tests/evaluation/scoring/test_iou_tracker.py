import numpy as np

from mmedge.evaluation.scoring.iou_tracker import IouTracker


def test_assign_ids_keeps_ids_until_timeout():
    tracker = IouTracker(timeout_frames=2)
    left, right = [0, 0, 10, 10], [50, 0, 60, 10]
    assert tracker.assign_ids(np.array([left, right]), 0) == [0, 1]
    assert tracker.assign_ids(np.array([right, left]) + 1, 3) == [1, 0]
    assert tracker.assign_ids(np.array([left]), 7) == [2]
