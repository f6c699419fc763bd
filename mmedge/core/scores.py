"""Conversion of a recognizer's logits to scores, for a whole frame or for boxes. Training uses the same pooling."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mmedge.core.boxes import scale_about_center

Activation = Literal["sigmoid", "softmax"]
_MIN_HALF_WIDTH_CELLS = 1e-3  # so that a box of zero width samples the line at its coordinate


@dataclass(frozen=True)
class Actions:
    """The action scores of a whole frame."""

    scores: np.ndarray  # (classes,) in 0..1


def apply_sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, -80)))


def apply_activation(logits: np.ndarray, activation: Activation) -> np.ndarray:
    if activation == "sigmoid":
        return apply_sigmoid(logits)
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def _compute_cell_weights(intervals: np.ndarray, cell_count: int) -> np.ndarray:
    """Return the (N, cell_count) weights that average a linearly interpolated row over each of (N, 2) `intervals`.

    The bounds of `intervals` are fractions of the row's length.
    """
    # A cell's kernel is a triangle around its centre. One padding cell at each end replicates the border.
    bounds = intervals * cell_count + (-_MIN_HALF_WIDTH_CELLS, _MIN_HALF_WIDTH_CELLS)
    offsets = (bounds[..., None] - np.arange(-0.5, cell_count + 1)).clip(-1, 1)
    integrals = offsets - offsets * np.abs(offsets) / 2
    weights = integrals[:, 1] - integrals[:, 0]
    weights[:, 1] += weights[:, 0]
    weights[:, -2] += weights[:, -1]
    return weights[:, 1:-1] / weights[:, 1:-1].sum(axis=1, keepdims=True)


def compute_box_weights(boxes: np.ndarray, image_size: tuple[int, int], map_shape: tuple[int, ...]) -> np.ndarray:
    """Return (N, h * w * bands) pooling weights for (N, 4) `boxes` on a map of `map_shape` (h, w, bands).

    `image_size` is (width, height). Each box is split into horizontal bands, and each band is averaged over its own
    layer of the map. This equals RoIAlign with one bin per band and infinitely many samples.
    """
    height, width, band_count = map_shape
    normalized_boxes = (boxes / np.array(image_size * 2)).clip(0, 1)
    top, bottom = normalized_boxes[:, 1:2], normalized_boxes[:, 3:]
    band_edges = top + (bottom - top) * np.arange(band_count + 1) / band_count
    band_intervals = np.stack([band_edges[:, :-1], band_edges[:, 1:]], axis=2).reshape(-1, 2)
    row_weights = _compute_cell_weights(band_intervals, height).reshape(-1, band_count, height)
    column_weights = _compute_cell_weights(normalized_boxes[:, ::2], width)
    weights = row_weights.transpose(0, 2, 1)[:, :, None] * column_weights[:, None, :, None] / band_count
    return weights.reshape(len(boxes), height * width * band_count).astype(np.float32)


def pool_boxes(
    class_map: np.ndarray, boxes: np.ndarray, image_size: tuple[int, int], content_fraction: float = 1
) -> np.ndarray:
    """Return the (N, classes) logits of `boxes`, pooled from the (h, w, bands, classes) logits of `class_map`.

    The image fills the centred `content_fraction` of the map's width.
    """
    boxes = scale_about_center(boxes, content_fraction, image_size[0])
    return compute_box_weights(boxes, image_size, class_map.shape[:3]) @ class_map.reshape(-1, class_map.shape[3])
