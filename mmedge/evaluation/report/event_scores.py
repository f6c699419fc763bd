"""Scores events against the labelled actions: recall, time to alert and false alarm rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from mmedge.core.boxes import compute_iou
from mmedge.core.scheduler import TIMESTAMP_TOLERANCE_SECONDS
from mmedge.evaluation.report.replay import VideoSegment
from mmedge.evaluation.scoring.tubes import Tube, build_true_tubes
from mmedge.runtime.events.schema import ActionEnd, ActionStart, Event

_MIN_IOU = 0.3  # low, because an event only has to identify the correct person
_MAX_KEY_FRAME_DURATION_SECONDS = 1.0  # the most that one key frame adds to the labelled duration


@dataclass
class EventScores:
    """The event statistics of one action, or their total over several actions."""

    duration_hours: float
    labelled_count: int = 0
    false_alarm_count: int = 0
    delays: list[float] = field(default_factory=list)  # seconds from the start of each detected action to its event

    @property
    def recall(self) -> float | None:
        return len(self.delays) / self.labelled_count if self.labelled_count else None

    @property
    def time_to_alert(self) -> float | None:
        return median(self.delays) if self.delays else None

    @property
    def false_alarms_per_hour(self) -> float:
        return self.false_alarm_count / self.duration_hours


def _pair_start_and_end_events(events: Sequence[Event], action: str) -> Iterator[tuple[float, ActionEnd]]:
    """Yield the time of each start event of `action`, with the matching end event."""
    start_times = {}
    for event in events:
        if isinstance(event, ActionStart) and event.action == action:
            start_times[event.person] = event.time
        elif isinstance(event, ActionEnd) and event.action == action:
            yield start_times.pop(event.person), event


def _matches_true_tube(segment: VideoSegment, person_id: int | None, frame_indices: range, tube: Tube) -> bool:
    """Return whether the box of `person_id` overlaps `tube` at any of `frame_indices`.

    A whole-frame result only has to overlap in time.
    """
    for index in range(max(frame_indices.start, tube.start), min(frame_indices.stop, tube.end)):
        frame_result = segment.frame_results[index]
        if frame_result.actions is not None:
            return True
        boxes = np.array([person.box for person in frame_result.people if person.id == person_id]).reshape(-1, 4)
        if (compute_iou(boxes, tube.boxes[index - tube.start]) >= _MIN_IOU).any():
            return True
    return False


def _accumulate_event_scores(scores: EventScores, segment: VideoSegment, action: str, true_tubes: list[Tube]) -> None:
    """Match the events of `action` in `segment` with `true_tubes`, and add the result to `scores`."""
    times = np.array([result.key_frame.time for result in segment.results])
    first_alert_times: dict[int, float] = {}  # by tube index
    for alert_time, end_event in _pair_start_and_end_events(segment.events, action):
        start_time = end_event.since - TIMESTAMP_TOLERANCE_SECONDS
        end_time = end_event.since + end_event.duration + TIMESTAMP_TOLERANCE_SECONDS
        frame_indices = range(*np.searchsorted(times, [start_time, end_time]))
        matched_indices = [
            index
            for index, tube in enumerate(true_tubes)
            if _matches_true_tube(segment, end_event.person, frame_indices, tube)
        ]
        if frame_indices and not matched_indices:  # an event that covers no key frame has no ground truth
            scores.false_alarm_count += 1
        for index in matched_indices:
            first_alert_times[index] = min(first_alert_times.get(index, np.inf), alert_time)
    scores.labelled_count += len(true_tubes)
    for index, alert_time in first_alert_times.items():
        scores.delays.append(max(alert_time - times[true_tubes[index].start], 0))


def _compute_labelled_duration(segment: VideoSegment) -> float:
    """Return the duration, in seconds, that the key frames of `segment` cover."""
    durations = np.diff([result.key_frame.time for result in segment.results]).clip(max=_MAX_KEY_FRAME_DURATION_SECONDS)
    last_duration = np.median(durations) if len(durations) else _MAX_KEY_FRAME_DURATION_SECONDS
    return float(durations.sum() + last_duration)


def score_events(
    segments: Sequence[VideoSegment], classes: list[str], actions: Sequence[str]
) -> tuple[EventScores, dict[str, EventScores]]:
    """Return the total scores of `actions`, and the scores of each action that has a label or a false alarm."""
    duration_hours = max(sum(map(_compute_labelled_duration, segments)), TIMESTAMP_TOLERANCE_SECONDS) / 3600
    scores_by_action = {action: EventScores(duration_hours) for action in actions}
    for segment in segments:
        frames = [result.scored_frame for result in segment.results]
        label_counts = np.concatenate([frame.true_labels for frame in frames]).sum(axis=0)
        for action, scores in scores_by_action.items():
            class_index = classes.index(action)
            true_tubes = build_true_tubes(frames, class_index) if label_counts[class_index] else []
            _accumulate_event_scores(scores, segment, action, true_tubes)
    scores_by_action = {
        action: scores
        for action, scores in scores_by_action.items()
        if scores.labelled_count or scores.false_alarm_count
    }
    total = EventScores(duration_hours)
    for scores in scores_by_action.values():
        total.labelled_count += scores.labelled_count
        total.false_alarm_count += scores.false_alarm_count
        total.delays += scores.delays
    return total, scores_by_action
