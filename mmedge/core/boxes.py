"""Box geometry. A box is x1, y1, x2, y2 along the last axis."""

import numpy as np

MAX_DETECTIONS = 300  # per frame, after NMS
_BLOCK_SIZE = 128  # the number of boxes per IoU computation, which bounds its memory


def compute_area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1)


def compute_iou(first: np.ndarray, second: np.ndarray, *, inclusive: bool = False) -> np.ndarray:
    """Return the IoU of two arrays of boxes, with broadcasting.

    `inclusive` counts the pixels of both edges, as PASCAL VOC does.
    """
    # NumPy vectorises the operations below only on contiguous arrays.
    left, top, right, bottom = (first[..., index].copy() for index in range(4))
    x1, y1, x2, y2 = (second[..., index].copy() for index in range(4))
    if inclusive:
        right, bottom, x2, y2 = right + 1, bottom + 1, x2 + 1, y2 + 1
    width = np.maximum(np.minimum(right, x2) - np.maximum(left, x1), 0)
    intersection = width * np.maximum(np.minimum(bottom, y2) - np.maximum(top, y1), 0)
    union = (right - left) * (bottom - top) + (x2 - x1) * (y2 - y1) - intersection
    return intersection / np.maximum(union, 1e-12)


def scale_about_center(boxes: np.ndarray, x_scale: float, image_width: float) -> np.ndarray:
    """Scale the x coordinates of `boxes` by `x_scale`, about the centre of an image of `image_width`."""
    if x_scale == 1:
        return boxes
    offset = (1 - x_scale) * image_width / 2
    return boxes * np.array([x_scale, 1] * 2, np.float32) + np.array([offset, 0] * 2, np.float32)


def find_overlaps(boxes: np.ndarray, iou_threshold: float) -> np.ndarray:
    """Return the (N, N) boolean matrix of the pairs of `boxes` whose IoU exceeds `iou_threshold`."""
    overlaps = np.empty((len(boxes), len(boxes)), bool)
    for start in range(0, len(boxes), _BLOCK_SIZE):
        rows = slice(start, start + _BLOCK_SIZE)
        overlaps[rows] = compute_iou(boxes[rows, None], boxes) > iou_threshold
    return overlaps


def _run_greedy_nms(conflicts: np.ndarray) -> np.ndarray:
    """Return the indices of the items that conflict with no earlier kept item."""
    later_conflicts, is_kept = np.triu(conflicts, 1), np.ones(len(conflicts), bool)
    for index in np.flatnonzero(later_conflicts.any(axis=1)).tolist():
        if is_kept[index]:
            is_kept[later_conflicts[index]] = False
    return np.flatnonzero(is_kept)


def suppress_duplicates(
    boxes: np.ndarray, iou_threshold: float, labels: np.ndarray | None = None, max_count: int = MAX_DETECTIONS
) -> np.ndarray:
    """Run greedy NMS on `boxes` in descending order of score, and return the first `max_count` kept indices.

    With `labels`, only boxes of the same label suppress each other. The time is linear in the number of boxes, so the
    caller need not limit that number, which would make a box's result depend on boxes that it does not overlap.
    """

    def find_conflicts(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        conflicts = compute_iou(boxes[rows, None], boxes[columns]) > iou_threshold
        return conflicts if labels is None else conflicts & (labels[rows, None] == labels[columns])

    kept_indices = np.zeros(0, int)
    for start in range(0, len(boxes), _BLOCK_SIZE):
        block = np.arange(start, min(start + _BLOCK_SIZE, len(boxes)))
        if start:
            block = block[~find_conflicts(kept_indices, block).any(axis=0)]
        kept_indices = np.concatenate([kept_indices, block[_run_greedy_nms(find_conflicts(block, block))]])
        if len(kept_indices) >= max_count:
            break
    return kept_indices[:max_count]


def assign_nms_groups(conflicts: np.ndarray) -> np.ndarray:
    """Run greedy NMS on N items in descending order of score, given their (N, N) boolean `conflicts`.

    Return, for each item, the index of the kept item that suppresses it. A kept item maps to its own index.
    """
    kept_indices = _run_greedy_nms(conflicts)
    groups = kept_indices[conflicts[kept_indices].argmax(axis=0)] if len(conflicts) else kept_indices
    groups[kept_indices] = kept_indices
    return groups


def get_kept_indices(groups: np.ndarray) -> np.ndarray:
    """Return the indices of the items that NMS keeps, given the result of `assign_nms_groups`."""
    return np.flatnonzero(groups == np.arange(len(groups)))


def match_greedy(overlaps: np.ndarray, min_overlap: float) -> dict[int, int]:
    """Match the rows and columns of `overlaps` one to one, in descending order of overlap down to `min_overlap`.

    Return the row index of each matched column.
    """
    matches: dict[int, int] = {}
    rows, columns = np.nonzero(overlaps >= min_overlap)
    for index in np.argsort(-overlaps[rows, columns], kind="stable"):
        row, column = int(rows[index]), int(columns[index])
        if column not in matches and row not in matches.values():
            matches[column] = row
    return matches
