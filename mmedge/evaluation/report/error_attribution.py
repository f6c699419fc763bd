"""Attributes lost mAP to box, class or timing errors, by recomputing the mAP with each error type ignored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean

import numpy as np

from mmedge.evaluation.report.replay import KeyFrameResult
from mmedge.evaluation.scoring.frame_map import ScoredFrame, compute_frame_ap

_CANDIDATE_DELAYS_SECONDS = (0.1, 0.2, 0.33, 0.5, 0.67, 1, 1.5, 2)  # each is tried with both signs
_MAX_SEARCH_FRAMES = 2000
_TIME_TOLERANCE_SECONDS = 0.05
_MIN_MAP_GAIN = 0.1  # from compensating for a delay; a smaller gain may be noise
_NEGLIGIBLE_MAP = 0.05


@dataclass(frozen=True)
class ErrorAttribution:
    """The mAP, from 0 to 1, as measured and with each error type ignored."""

    baseline_map: float
    map_ignoring_boxes: float  # any box in the correct frame matches
    map_ignoring_classes: float  # any class on the correct person matches
    map_ignoring_timing: float  # idle frames are excluded, and predictions are moved `delay_seconds` earlier
    delay_seconds: float

    @property
    def dominant_error(self) -> str | None:
        """The error type that costs the most mAP: "boxes", "classes" or "timing". None if the loss is negligible."""
        if self.baseline_map > 1 - _NEGLIGIBLE_MAP:
            return None
        gains = {
            "boxes": self.map_ignoring_boxes - self.baseline_map,
            "classes": self.map_ignoring_classes - self.baseline_map,
            "timing": self.map_ignoring_timing - self.baseline_map,
        }
        # A delayed prediction also misses a moving person's box, so ignoring boxes can gain more than the real cause.
        if self.delay_seconds and gains["timing"] >= max(gains.values()) / 2:
            return "timing"
        if self.map_ignoring_classes < _NEGLIGIBLE_MAP:  # no person is detected, so class errors are not measurable
            return "boxes"
        return max(gains, key=gains.__getitem__)


def _compute_mean_ap(frames: Sequence[ScoredFrame]) -> float:
    return fmean(compute_frame_ap(frames, range(frames[0].scores.shape[1])).values())


def _merge_action_classes(frame: ScoredFrame) -> ScoredFrame:
    labels = frame.true_labels.max(axis=1, keepdims=True)
    return replace(frame, scores=frame.scores.max(axis=1, keepdims=True), true_labels=labels)


def _shift_predictions(results: Sequence[KeyFrameResult], delay_seconds: float, frame_stride: int) -> list[ScoredFrame]:
    """Return every `frame_stride`-th frame that has an action label, with the predictions of `delay_seconds` later.

    A frame has no predictions if there is no key frame at that later time.
    """
    pairs: list[tuple[ScoredFrame, ScoredFrame | None]] = []
    for _, video_results in groupby(results, lambda result: result.key_frame.video):
        key_frames, frames = zip(*video_results, strict=True)
        times = np.array([key_frame.time for key_frame in key_frames])
        nearest_indices = np.searchsorted((times[1:] + times[:-1]) / 2, times + delay_seconds)
        is_within_tolerance = np.abs(times[nearest_indices] - times - delay_seconds) <= _TIME_TOLERANCE_SECONDS
        pairs += [
            (frames[index], frames[nearest_indices[index]] if is_within_tolerance[index] else None)
            for index, key_frame in enumerate(key_frames)
            if any(person.actions for person in key_frame.people)
        ]
    return [
        replace(frame, boxes=delayed_frame.boxes, scores=delayed_frame.scores)
        if delayed_frame
        else replace(frame, boxes=frame.boxes[:0], scores=frame.scores[:0])
        for frame, delayed_frame in pairs[::frame_stride]
    ]


def _estimate_delay(results: Sequence[KeyFrameResult]) -> float:
    """Return the candidate delay, in seconds, that maximizes the mAP, or 0 if it gains less than `_MIN_MAP_GAIN`."""
    labelled_count = sum(bool(result.scored_frame.true_labels.any()) for result in results)
    frame_stride = labelled_count // _MAX_SEARCH_FRAMES + 1
    delays = (0, *_CANDIDATE_DELAYS_SECONDS, *(-delay for delay in _CANDIDATE_DELAYS_SECONDS))
    map_by_delay = {delay: _compute_mean_ap(_shift_predictions(results, delay, frame_stride)) for delay in delays}
    best_delay = max(map_by_delay, key=map_by_delay.__getitem__)
    return best_delay if map_by_delay[best_delay] - map_by_delay[0] >= _MIN_MAP_GAIN else 0


def attribute_errors(results: Sequence[KeyFrameResult], baseline_map: float) -> ErrorAttribution:
    frames = [result.scored_frame for result in results]
    delay_seconds = _estimate_delay(results)
    return ErrorAttribution(
        baseline_map=baseline_map,
        map_ignoring_boxes=_compute_mean_ap([frame.to_whole_frame() for frame in frames]),
        map_ignoring_classes=_compute_mean_ap([_merge_action_classes(frame) for frame in frames]),
        map_ignoring_timing=_compute_mean_ap(_shift_predictions(results, delay_seconds, frame_stride=1)),
        delay_seconds=delay_seconds,
    )
