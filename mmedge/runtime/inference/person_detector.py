"""Person detection for per-person models, with the bundle's detector or the caller's function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mmedge.core.boxes import suppress_duplicates
from mmedge.core.detections import rank_candidates
from mmedge.formats.manifest import DetectorManifest
from mmedge.runtime.backends.pool import EnginePool
from mmedge.utils.errors import MMEdgeError
from mmedge.video.resize import letterbox_image

# Maps an (H, W, 3) uint8 RGB frame to (N, 4) boxes in its pixels, or to (N, 5) boxes with scores.
type Detector = Callable[[np.ndarray], Any]


class BundledDetector:
    def __init__(self, manifest: DetectorManifest, engines: EnginePool) -> None:
        self._manifest, self._engines = manifest, engines

    def predict_candidates(self, image: np.ndarray) -> dict[str, np.ndarray]:
        """Return the graph's raw outputs for an (H, W, 3) `image` of the input size."""
        return self._engines.run(image, {}, {})

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        image, scale = letterbox_image(rgb, self._manifest.input_size)
        candidates = self.predict_candidates(image)
        scores = candidates["person_score"][0]
        indices = rank_candidates(scores, self._manifest.min_score)
        boxes = candidates["person_box"][0, indices]
        kept_indices = suppress_duplicates(boxes, self._manifest.nms_iou)
        return np.column_stack([boxes[kept_indices] / np.tile(scale, 2), scores[indices[kept_indices]]])


def detect_people(detector: Detector, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run `detector` on `rgb`. Return (N, 4) boxes clipped to the frame and (N,) scores, by descending score."""
    output = detector(rgb)
    try:
        rows = np.asarray(output, np.float32)
    except (TypeError, ValueError):
        rows = np.array(np.nan)
    rows = rows if rows.size else np.zeros((0, 5), np.float32)
    if rows.ndim != 2 or rows.shape[1] not in (4, 5) or not np.isfinite(rows).all():
        raise MMEdgeError("A detector must return (N, 4) boxes as x1, y1, x2, y2, or (N, 5) with scores, all finite.")
    if (rows[:, 2:4] < rows[:, :2]).any():
        raise MMEdgeError(
            "The detector returned a box with x2 < x1 or y2 < y1; the coordinate order is x1, y1, x2, y2."
        )
    boxes = rows[:, :4].clip(0, np.array(rgb.shape[1::-1] * 2, np.float32))
    scores = rows[:, 4] if rows.shape[1] == 5 else np.ones(len(rows), np.float32)
    order = (-scores).argsort(kind="stable")
    order = order[(boxes[order, 2:] > boxes[order, :2]).all(axis=1)]
    return boxes[order], scores[order]
