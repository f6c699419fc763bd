"""Frame-mAP, and the types and functions that video-mAP shares with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mmedge.core.boxes import compute_iou

MIN_IOU = 0.5
_UNIT_BOX = np.array([[0, 0, 1, 1]], np.float32)


@dataclass(frozen=True)
class ScoredFrame:
    """The detections and the ground truth of one frame. Boxes are in source pixels."""

    video: str
    frame_index: int
    boxes: np.ndarray  # (N, 4)
    scores: np.ndarray  # (N, classes); 0 means that the box is not a detection of the class
    true_boxes: np.ndarray  # (M, 4)
    true_labels: np.ndarray  # (M, classes) of 0 and 1
    true_ids: np.ndarray  # (M,) person IDs, negative if unknown

    def get_detections(self, class_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the boxes and scores of the detections of `class_index`."""
        is_detected = self.scores[:, class_index] > 0
        return self.boxes[is_detected], self.scores[is_detected, class_index]

    def to_whole_frame(self) -> Self:
        """Return a copy with one detection and one ground-truth box, which hold each class's maximum over people."""
        scores = self.scores.max(axis=0, initial=0)[None]
        labels = self.true_labels.max(axis=0, initial=False)[None]
        return type(self)(self.video, self.frame_index, _UNIT_BOX, scores, _UNIT_BOX, labels, np.zeros(1, int))


def compute_average_precision(scores: np.ndarray, is_true_positive: np.ndarray, ground_truth_count: int) -> float:
    """Return the area under the precision envelope, over all points (PASCAL VOC 2010 and later)."""
    is_true_positive = is_true_positive[np.argsort(-scores, kind="stable")]
    precision = is_true_positive.cumsum() / np.arange(1, len(is_true_positive) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[is_true_positive].sum() / ground_truth_count)


def find_true_positives(frame: ScoredFrame, min_iou: float = MIN_IOU, inclusive: bool = False) -> np.ndarray:
    """Return an (N, classes) mask of the true positives in `frame`.

    In descending order of score, a detection is a true positive if the ground-truth box with the highest IoU reaches
    `min_iou` and is still unmatched. With `inclusive`, box areas include the pixels of both edges.
    """
    is_true_positive = np.zeros(frame.scores.shape, bool)
    ious = compute_iou(frame.boxes[:, None], frame.true_boxes, inclusive=inclusive)
    for class_index in np.flatnonzero(frame.true_labels.any(axis=0)):
        order = np.argsort(-frame.scores[:, class_index], kind="stable")
        class_ious = ious[order][:, frame.true_labels[:, class_index] > 0]
        reaches_min_iou = class_ious.max(axis=1) >= min_iou
        _, first_matches = np.unique(class_ious.argmax(axis=1)[reaches_min_iou], return_index=True)
        is_true_positive[order[reaches_min_iou][first_matches], class_index] = True
    return is_true_positive


class ClassDetections(NamedTuple):
    """The detections of one class over all frames."""

    scores: np.ndarray
    is_true_positive: np.ndarray
    ground_truth_count: int


def collect_class_detections(
    frames: Sequence[ScoredFrame], class_indices: Iterable[int], min_iou: float = MIN_IOU, *, inclusive: bool = False
) -> dict[int, ClassDetections]:
    """Return the detections of each of `class_indices` that occurs in the ground truth."""
    scores = np.concatenate([frame.scores for frame in frames])
    is_true_positive = np.concatenate([find_true_positives(frame, min_iou, inclusive) for frame in frames])
    ground_truth_counts = np.concatenate([frame.true_labels for frame in frames]).sum(axis=0)
    detections_by_class = {}
    for class_index in class_indices:
        if ground_truth_count := int(ground_truth_counts[class_index]):
            is_detected = scores[:, class_index] > 0
            detections_by_class[class_index] = ClassDetections(
                scores[is_detected, class_index], is_true_positive[is_detected, class_index], ground_truth_count
            )
    return detections_by_class


def compute_frame_ap(
    frames: Sequence[ScoredFrame], class_indices: Iterable[int], min_iou: float = MIN_IOU, *, inclusive: bool = False
) -> dict[int, float]:
    """Return the AP of each of `class_indices` that occurs in the ground truth. A class without detections scores 0."""
    detections_by_class = collect_class_detections(frames, class_indices, min_iou, inclusive=inclusive)
    return {index: compute_average_precision(*detections) for index, detections in detections_by_class.items()}
