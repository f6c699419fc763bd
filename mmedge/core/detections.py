"""Selection of detections from dense predictions, shared by evaluation and the runtime."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np

from mmedge.core.boxes import (
    assign_nms_groups,
    find_overlaps,
    get_kept_indices,
    scale_about_center,
    suppress_duplicates,
)
from mmedge.core.scores import Activation, apply_activation, apply_sigmoid, pool_boxes
from mmedge.utils.errors import MMEdgeError

STRIDES = (8, 16, 32)
_VOTE_IOU_THRESHOLD = 0.5
_VOTE_CONFIDENCE_SCALE = 3  # training assigns up to ten points to each person
_MAX_VOTERS = 4096  # voting takes quadratic time; an input of up to 512x384 has fewer points
_MAX_PER_CLASS_ROWS = 1000  # above MAX_DETECTIONS, because each person can have a row for every action


class SelectionConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Parameters of `select_detections`.

    "per_person" ranks points by confidence and keeps all action scores of each (for multi-hot labels).
    "per_class" ranks (point, action) pairs and suppresses within each action (for one-hot labels).
    "voted" is "per_person" after each point has been replaced by the weighted mean of the points that overlap it.

    Every point above `min_score` is a candidate, so a person's result depends only on the boxes that overlap theirs.
    `apply_top_k` instead keeps the best `top_k` candidates of each pyramid level, as YOWOv2's authors do. That
    reproduces their scores, but loses people in a crowd.
    """

    mode: Literal["per_person", "per_class", "voted"] = "per_person"
    top_k: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 40
    min_score: float = 0.1
    nms_iou: float = 0.5
    apply_top_k: bool | msgspec.UnsetType = msgspec.UNSET  # omitted from a manifest if unset, for older runtimes


@dataclass(frozen=True)
class Detections:
    """The detections of one frame, in descending order of score.

    In "per_class" mode each row scores one action, so a person can have several rows.
    """

    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2 in source pixels
    scores: np.ndarray  # (N, classes) in 0..1
    confidences: np.ndarray  # (N,) probability that the box contains a person, in 0..1

    def __len__(self) -> int:
        return len(self.boxes)

    def people(self, threshold: float, same_iou: float) -> "Detections":
        """Return the rows with a score of at least `threshold`, merging rows whose IoU exceeds `same_iou`."""
        mask = np.maximum(self.confidences, self.scores.max(axis=1)) >= threshold
        boxes, scores, confidences = self.boxes[mask], self.scores[mask], self.confidences[mask]
        groups = assign_nms_groups(find_overlaps(boxes, same_iou))
        np.maximum.at(scores, groups, scores.copy())
        kept_indices = get_kept_indices(groups)
        return Detections(boxes[kept_indices], scores[kept_indices], confidences[kept_indices])


def check_input_size(width: int, height: int) -> None:
    if min(width, height) <= 0 or width % STRIDES[-1] or height % STRIDES[-1]:
        raise MMEdgeError(
            f"The input size is {width}x{height}; each side must be a positive multiple of {STRIDES[-1]}."
        )


def rank_candidates(scores: np.ndarray, min_score: float) -> np.ndarray:
    """Return the indices of the `scores` above `min_score`, in descending order of score."""
    indices = np.flatnonzero(scores > min_score)
    return indices[(-scores[indices]).argsort(kind="stable")]


def _mask_top_k_per_level(point_indices: np.ndarray, count: int, input_size: tuple[int, int]) -> np.ndarray:
    """Return a mask of the first `count` items of `point_indices` in each pyramid level."""
    level_ends = np.cumsum([(input_size[0] // stride) * (input_size[1] // stride) for stride in STRIDES])
    is_in_level = np.searchsorted(level_ends, point_indices, side="right")[:, None] == np.arange(len(STRIDES))
    return is_in_level.cumsum(axis=0)[is_in_level] <= count


def _compute_vote_weights(boxes: np.ndarray, confidences: np.ndarray, nms_iou: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the (K, N) weights of N candidates in each of K people, and the (K,) confidences, in descending order.

    The point with the highest confidence for a person varies among neighbouring points, so the sum of their confidences
    is more reliable than the maximum.
    """
    is_voter = find_overlaps(boxes, _VOTE_IOU_THRESHOLD)
    np.fill_diagonal(is_voter, True)  # a box with zero area has an IoU of 0 with itself
    votes = np.einsum("ij,j->i", is_voter, confidences)
    order = (-votes).argsort(kind="stable")
    kept_indices = order[suppress_duplicates(boxes[order], nms_iou)]
    kept_votes = votes[kept_indices]
    weights = is_voter[kept_indices] * confidences / kept_votes[:, None]
    return weights, np.expm1(-kept_votes / _VOTE_CONFIDENCE_SCALE) ** 2


def get_frame_outputs(outputs: Mapping[str, np.ndarray], index: int = 0) -> dict[str, np.ndarray]:
    """Return item `index` of each batch in `outputs`."""
    return {name: batch[index] for name, batch in outputs.items()}


def select_detections(
    outputs: Mapping[str, np.ndarray],
    selection: SelectionConfig,
    input_size: tuple[int, int],
    source_size: tuple[int, int],
    activation: Activation = "sigmoid",
    content_fraction: float = 1,
) -> Detections:
    """Select one frame's detections from `outputs`. `input_size` and `source_size` are (width, height).

    `conf` (P, 1) and `cls` (P, classes) are logits, and `box` (P, 4) is in input pixels. The optional (h, w, bands,
    classes) `cls_map` is pooled in each selected box and added to its logits. The frame fills the centred
    `content_fraction` of the input's width, and a box outside that part is dropped.
    """
    per_class = selection.mode == "per_class"
    point_confidences = apply_sigmoid(outputs["conf"])
    # In "per_class" mode, an action's score is the square root of this product.
    ranking_scores = point_confidences * apply_sigmoid(outputs["cls"]) if per_class else point_confidences
    min_value = selection.min_score**2 if per_class else selection.min_score
    point_indices, labels = np.divmod(rank_candidates(ranking_scores.ravel(), min_value), ranking_scores.shape[1])
    if selection.apply_top_k is True:
        is_top_k = _mask_top_k_per_level(point_indices, selection.top_k, input_size)
        point_indices, labels = point_indices[is_top_k], labels[is_top_k]

    if selection.mode == "voted":
        point_indices = point_indices[:_MAX_VOTERS]
        boxes, confidences = outputs["box"][point_indices], point_confidences[point_indices, 0]
        vote_weights, confidences = _compute_vote_weights(boxes, confidences, selection.nms_iou)
        boxes, logits = vote_weights @ boxes, vote_weights @ outputs["cls"][point_indices]
    else:
        nms_options = (labels, _MAX_PER_CLASS_ROWS) if per_class else ()
        kept_indices = suppress_duplicates(outputs["box"][point_indices], selection.nms_iou, *nms_options)
        point_indices, labels = point_indices[kept_indices], labels[kept_indices]
        boxes, logits = outputs["box"][point_indices], outputs["cls"][point_indices]
        confidences = point_confidences[point_indices, 0]
    if "cls_map" in outputs:
        logits = logits + pool_boxes(outputs["cls_map"], boxes, input_size)
    scores = np.sqrt(confidences[:, None] * apply_activation(logits, activation))
    if per_class:
        scores *= labels[:, None] == np.arange(scores.shape[1])
    if content_fraction < 1:
        boxes = scale_about_center(boxes, 1 / content_fraction, input_size[0])
        is_visible = (boxes[:, 2] > 0) & (boxes[:, 0] < input_size[0])
        boxes, scores, confidences = boxes[is_visible], scores[is_visible], confidences[is_visible]
    boxes = (boxes / np.array(input_size * 2, np.float32)).clip(0, 1) * np.array(source_size * 2, np.float32)
    return Detections(boxes, scores, confidences)
