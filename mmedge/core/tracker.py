"""Tracking of people across frames, with smoothing of each track's scores."""

import math
from dataclasses import dataclass

import numpy as np

from mmedge.core.boxes import compute_iou, match_greedy
from mmedge.core.detections import Detections
from mmedge.core.gaps import GapDetector

_MIN_IOU = 0.2
_TRACK_TIMEOUT_SECONDS = 1.0  # since a track's last detection
_LOW_CONFIDENCE = 0.1  # a track below this confidence is probably a false positive
_LOW_CONFIDENCE_TIMEOUT_SECONDS = 0.2
_VELOCITY_TIME_CONSTANT_SECONDS = 0.3


@dataclass
class MovingAverage:
    """An exponential moving average, in which the weight of a sample decays by 1/e every `time_constant` seconds."""

    time_constant: float
    value: np.ndarray
    weight: float = 1

    def add_sample(self, value: np.ndarray, elapsed_seconds: float) -> None:
        decay = math.exp(-elapsed_seconds / self.time_constant) if self.time_constant else 0
        self.weight = 1 + self.weight * decay
        self.value = self.value + (value - self.value) / self.weight


@dataclass
class Track:
    box: np.ndarray
    last_detection_time: float  # the time of `box`, in seconds
    velocity: MovingAverage  # of the box centre in pixels per second, as (x, y, x, y) so that it adds to a box
    scores: MovingAverage  # the action scores, followed by the person confidence
    id: int | None = None  # assigned when the track is first reported

    @property
    def confidence(self) -> float:
        return float(self.scores.value[-1])

    def is_expired(self, time: float) -> bool:
        is_low_confidence = self.id is None and self.confidence < _LOW_CONFIDENCE
        timeout = _LOW_CONFIDENCE_TIMEOUT_SECONDS if is_low_confidence else _TRACK_TIMEOUT_SECONDS
        return not 0 <= time - self.last_detection_time <= timeout

    def update(self, box: np.ndarray, scores: np.ndarray, time: float) -> None:
        if (elapsed_seconds := time - self.last_detection_time) > 0:
            displacement = box - self.box
            self.velocity.add_sample(
                (displacement + displacement[[2, 3, 0, 1]]) / (2 * elapsed_seconds), elapsed_seconds
            )
        self.scores.add_sample(scores, elapsed_seconds)
        self.box, self.last_detection_time = box, time


class PersonTracker:
    """Matches detections to each track's constant-velocity prediction.

    Low-confidence detections keep a track alive. `smoothing` is the time constant of the scores, in seconds.
    `rate` is the limit on the analysed frames per second, if there is one. All tracks end at a gap between frames.
    """

    def __init__(self, smoothing: float, rate: float | None = None) -> None:
        self._gap_detector = GapDetector(rate)
        self._smoothing = smoothing
        self._tracks: list[Track] = []
        self._frame_size = (1, 1)
        self._previous_time = -math.inf
        self._next_id = 0

    def update(self, detections: Detections, time: float, frame_size: tuple[int, int]) -> list[Track]:
        """Return the track of each row of `detections`. `frame_size` is (width, height)."""
        if self._gap_detector.detect_gap(time):
            self._tracks = []
        # A track that was detected in the previous frame never expires, however low the frame rate.
        tracks = self._tracks = [
            track
            for track in self._tracks
            if track.last_detection_time == self._previous_time or not track.is_expired(time)
        ]
        if frame_size != self._frame_size:
            scale = np.tile(np.divide(frame_size, self._frame_size), 2)
            for track in tracks:
                track.box, track.velocity.value = track.box * scale, track.velocity.value * scale
        self._frame_size, self._previous_time = frame_size, time
        matches = self._match_tracks(detections, time) if tracks and len(detections) else {}
        updated_tracks = []
        for index, scores in enumerate(np.concatenate([detections.scores, detections.confidences[:, None]], axis=1)):
            if index in matches:
                track = tracks[matches[index]]
                track.update(detections.boxes[index], scores, time)
            else:
                velocity = MovingAverage(_VELOCITY_TIME_CONSTANT_SECONDS, np.zeros(4))
                track = Track(detections.boxes[index], time, velocity, MovingAverage(self._smoothing, scores))
                tracks.append(track)
            updated_tracks.append(track)
        return updated_tracks

    def _match_tracks(self, detections: Detections, time: float) -> dict[int, int]:
        """Return the track index of each matched row of `detections`."""
        predicted_boxes = [
            track.box + track.velocity.value * min(time - track.last_detection_time, _TRACK_TIMEOUT_SECONDS)
            for track in self._tracks
        ]
        overlaps = compute_iou(np.array(predicted_boxes)[:, None], detections.boxes)
        # Confident pairs match first. Otherwise a false positive beside a person could take that person's id.
        track_confidences = [track.confidence for track in self._tracks]
        pair_confidences = np.sqrt(np.outer(track_confidences, detections.confidences).clip(min=0))
        return match_greedy((overlaps >= _MIN_IOU) * (1 + overlaps * (0.1 + pair_confidences)), 1)

    def assign_id(self, track: Track) -> int:
        """Return the id of `track`. Ids are assigned consecutively from 0, on the first call for each track."""
        if track.id is None:
            track.id = self._next_id
            self._next_id += 1
        return track.id
