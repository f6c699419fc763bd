"""The precision and recall of a class as functions of the score threshold, and the threshold with the best F1."""

from typing import NamedTuple

import numpy as np

from mmedge.evaluation.scoring.frame_map import ClassDetections

_CANDIDATE_THRESHOLDS = np.arange(5, 96) / 100
_CURVE_POINT_COUNT = 200


class OperatingPoint(NamedTuple):
    """The precision and recall of a class at one threshold."""

    threshold: float
    precision: float
    recall: float


def _compute_precision_recall(detections: ClassDetections, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positive_counts, true_positive_counts = (
        len(scores) - np.searchsorted(np.sort(scores), thresholds)
        for scores in (detections.scores, detections.scores[detections.is_true_positive])
    )
    return true_positive_counts / np.maximum(positive_counts, 1), true_positive_counts / detections.ground_truth_count


def compute_operating_point(detections: ClassDetections, threshold: float) -> OperatingPoint:
    (precision,), (recall,) = _compute_precision_recall(detections, np.array([threshold]))
    return OperatingPoint(threshold, float(precision), float(recall))


def suggest_operating_point(detections: ClassDetections) -> OperatingPoint | None:
    """Return the operating point at the median of the thresholds with the best F1, or None if F1 is always 0."""
    precision, recall = _compute_precision_recall(detections, _CANDIDATE_THRESHOLDS)
    f1_scores = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    if not f1_scores.any():
        return None
    best_thresholds = _CANDIDATE_THRESHOLDS[f1_scores == f1_scores.max()]
    return compute_operating_point(detections, float(best_thresholds[len(best_thresholds) // 2]))


def compute_precision_recall_curve(detections: ClassDetections) -> list[tuple[float, float]]:
    """Return the distinct (recall, precision) points in descending order of threshold."""
    scores = detections.scores
    if not len(scores):
        return []
    if detections.is_true_positive.any():
        scores = scores[detections.is_true_positive]
    thresholds = np.quantile(scores, np.linspace(1, 0, _CURVE_POINT_COUNT), method="nearest")
    precision, recall = _compute_precision_recall(detections, thresholds)
    return list(dict.fromkeys(zip(recall.tolist(), precision.tolist(), strict=True)))
