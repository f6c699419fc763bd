import numpy as np

from mmedge.evaluation.report.confusion import BACKGROUND_CLASS, compute_outcomes
from mmedge.evaluation.scoring.frame_map import ScoredFrame


def test_compute_outcomes_pairs_missed_action_with_wrong_action_of_same_person():
    boxes = np.array([[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]], float)
    scores = np.array([[0.9, 0.2, 0.7], [0.6, 0, 0]])
    labels = np.array([[1, 1, 0], [0, 0, 1]], bool)
    frame = ScoredFrame("a", 0, boxes[:2], scores, boxes[::2], labels, np.arange(2))
    class_pairs = {outcome[:2] for outcome in compute_outcomes(frame, np.full(3, 0.5))}
    assert class_pairs == {(0, 0), (1, 2), (2, BACKGROUND_CLASS), (BACKGROUND_CLASS, 0)}
