"""Converts a source's scores to frame results: each person's id, box and actions, or the whole frame's actions."""

import numpy as np

from mmedge.core.detections import Detections
from mmedge.core.results import FrameResult, Person, Result, map_class_scores
from mmedge.core.scores import Actions
from mmedge.core.tracker import PersonTracker
from mmedge.formats.manifest import Manifest
from mmedge.runtime.config.rules import resolve_thresholds
from mmedge.runtime.config.site import Site


class Reporter:
    """Tracks, smooths and thresholds a stream's results. `rate` is the source's own, which overrides `site.rate`."""

    def __init__(self, manifest: Manifest, site: Site, rate: float | None = None) -> None:
        self._classes = manifest.classes
        self._thresholds = resolve_thresholds(site, manifest)
        self._person_threshold = manifest.threshold if site.threshold is None else site.threshold
        # Only per-class selection returns several rows for one person.
        is_per_class = manifest.task == "dense_detection" and manifest.selection.mode == "per_class"
        self._merge_iou = manifest.selection.nms_iou if is_per_class else None
        self._tracker = PersonTracker(site.smoothing, rate or site.rate)

    def build_frame_result(self, result: Result, time: float, size: tuple[int, int]) -> tuple[FrameResult, Result]:
        """Return the frame result, and the smoothed `result` before thresholding."""
        if isinstance(result, Actions):
            return FrameResult([], map_class_scores(result.scores, self._classes, self._thresholds)), result
        detections = result if self._merge_iou is None else result.people(0, self._merge_iou)
        tracks = self._tracker.update(detections, time, size)
        smoothed = np.array([track.scores.value for track in tracks]).reshape(len(detections), len(self._classes) + 1)
        scores, confidences = smoothed[:, :-1], smoothed[:, -1]
        kept_rows = np.flatnonzero((scores >= self._thresholds).any(axis=1) | (confidences >= self._person_threshold))
        people = [
            Person(
                self._tracker.assign_id(tracks[row]),
                [round(coordinate, 1) for coordinate in detections.boxes[row].tolist()],
                round(float(confidences[row]), 4),
                map_class_scores(scores[row], self._classes, self._thresholds),
            )
            for row in sorted(kept_rows.tolist(), key=lambda row: -confidences[row])
        ]
        return FrameResult(people), Detections(detections.boxes, scores, confidences)
