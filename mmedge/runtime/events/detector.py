"""Detects the start and the end of each person's actions in a sequence of frame results."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from mmedge.core.gaps import GapDetector
from mmedge.core.results import ActionScores, FrameResult, Person
from mmedge.core.scheduler import TIMESTAMP_TOLERANCE_SECONDS
from mmedge.core.types import Polygon
from mmedge.runtime.config.rules import resolve_class_rules
from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.events.schema import ActionEnd, ActionStart, EndReason, Event

_MAX_NORMALIZED_COORDINATE = 1 - 1e-6

type _IntervalKey = tuple[int | None, str]  # person id, action


def is_point_in_polygon(polygon: Polygon, x: float, y: float) -> bool:
    """Cast a ray to the right: from a point inside, it crosses an odd number of edges."""
    edges = zip(polygon, [*polygon[1:], polygon[0]], strict=True)
    crossings = ((y1 > y) != (y2 > y) and x < x1 + (y - y1) * (x2 - x1) / (y2 - y1) for (x1, y1), (x2, y2) in edges)
    return sum(crossings) % 2 == 1


class _Subject(NamedTuple):
    """The person that an event refers to. All fields are None for a whole-frame model."""

    person: int | None = None
    box: list[float] | None = None
    zones: list[str] | None = None


@dataclass
class _ActionInterval:
    """A period in which one person's score for one action is above its threshold."""

    start_time: float
    end_time: float
    subject: _Subject  # at `end_time`
    max_score: float = 0
    active_seconds: float = 0  # excludes the frames below the threshold
    is_started: bool = False


class EventDetector:
    """An action starts once it has been active for `min_duration`, and ends once inactive for over `end_after`.

    At a gap between frames, every action ends on the last frame before it.
    """

    def __init__(self, site: Site, source: Source, classes: list[str]) -> None:
        rules = resolve_class_rules(site, classes).items()
        self._source = source
        self._min_durations = {
            action: site.min_duration if rule.min_duration is None else rule.min_duration for action, rule in rules
        }
        self._end_timeouts = {
            action: site.end_after if rule.end_after is None else rule.end_after for action, rule in rules
        }
        self._gap_detector = GapDetector(source.rate or site.rate)
        self._intervals: dict[_IntervalKey, _ActionInterval] = {}
        self._frame_index, self._time = 0, 0.0

    def update(self, result: FrameResult, frame_index: int, time: float, size: tuple[int, int]) -> list[Event]:
        events = self.close("stopped") if self._gap_detector.detect_gap(time) else []
        previous_time, self._frame_index, self._time = self._time, frame_index, time
        active = {
            (subject.person, action): (subject, score)
            for subject, actions in self._list_subjects(result, size)
            for action, score in actions.items()
            if action in self._min_durations
        }
        for key, interval in list(self._intervals.items()):
            is_continuous = key in active and interval.end_time == previous_time
            timeout = self._end_timeouts[key[1]] + TIMESTAMP_TOLERANCE_SECONDS
            if not is_continuous and time - interval.end_time > timeout:
                events += self._end_interval(key, "finished")
        for key, (subject, score) in active.items():
            interval = self._intervals.setdefault(key, _ActionInterval(time, time, subject))
            interval.active_seconds += time - previous_time if interval.end_time == previous_time else 0
            interval.end_time, interval.subject, interval.max_score = time, subject, max(interval.max_score, score)
            min_duration = self._min_durations[key[1]] - TIMESTAMP_TOLERANCE_SECONDS
            if not interval.is_started and interval.active_seconds >= min_duration:
                interval.is_started = True
                events.append(ActionStart(**self._get_event_fields(key[1], interval), score=score))
        return events

    def close(self, reason: EndReason) -> list[Event]:
        return [event for key in list(self._intervals) for event in self._end_interval(key, reason)]

    def _list_subjects(self, result: FrameResult, size: tuple[int, int]) -> list[tuple[_Subject, ActionScores]]:
        if result.actions is not None:
            return [(_Subject(), result.actions)]
        return [(subject, person.actions) for person in result.people if (subject := self._locate_person(person, size))]

    def _locate_person(self, person: Person, size: tuple[int, int]) -> _Subject | None:
        """Return None if the bottom centre of the box is outside all of the source's zones, or in an ignored area."""
        left, _, right, bottom = person.box
        x = min((left + right) / 2 / size[0], _MAX_NORMALIZED_COORDINATE)
        y = min(bottom / size[1], _MAX_NORMALIZED_COORDINATE)
        zones = [name for name, polygon in self._source.zones.items() if is_point_in_polygon(polygon, x, y)]
        is_ignored = any(is_point_in_polygon(polygon, x, y) for polygon in self._source.ignore.values())
        return None if is_ignored or (self._source.zones and not zones) else _Subject(person.id, person.box, zones)

    def _end_interval(self, key: _IntervalKey, reason: EndReason) -> list[Event]:
        interval = self._intervals.pop(key)
        if not interval.is_started:
            return []
        fields = self._get_event_fields(key[1], interval)
        duration = round(interval.end_time - interval.start_time, 4)
        return [ActionEnd(**fields, score=interval.max_score, duration=duration, reason=reason)]

    def _get_event_fields(self, action: str, interval: _ActionInterval) -> dict[str, Any]:
        times = dict(frame=self._frame_index, time=round(self._time, 4), since=round(interval.start_time, 4))
        return dict(source=self._source.name, action=action, **interval.subject._asdict(), **times)
