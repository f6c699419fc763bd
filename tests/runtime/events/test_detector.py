"""Event detection and zones, on synthetic results."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_results import CLASSES, FRAME_SIZE, MANIFEST, build_detections

from mmedge.core.results import FrameResult, Person
from mmedge.runtime.config.site import Rule, Site, Source
from mmedge.runtime.events.detector import EventDetector, is_point_in_polygon
from mmedge.runtime.pipeline.reporter import Reporter

LEFT_HALF = [(0, 0), (0.5, 0), (0.5, 1), (0, 1)]


def detect_events(pattern, site=None, left=0, **source_fields):
    """Return the events for `pattern`, which has one character per frame at 10 fps. "x" marks an active "fall"."""
    detector, events = EventDetector(site or Site(), Source("a", name="door", **source_fields), CLASSES), []
    for frame_index, character in enumerate(pattern):
        person = Person(7, [left, 10, left + 30, 100], 0.9, dict(fall=0.8) if character == "x" else {})
        events += detector.update(FrameResult([person]), frame_index, frame_index / 10, FRAME_SIZE)
    return [event.to_dict() for event in events + detector.close("stopped")]


def test_detector_applies_min_duration_and_end_after():
    fields = dict(source="door", action="fall", person=7, box=[0, 10, 30, 100], zones=[], since=0.2, score=0.8)
    assert detect_events("..xxxx...xx" + "." * 12) == [
        dict(fields, event="start", frame=5, time=0.5),
        dict(fields, event="end", frame=21, time=2.1, duration=0.8, reason="finished"),
    ]
    assert detect_events("xx...x...x...x") == []
    assert len(detect_events("x.x", Site(actions=dict(fall=Rule(min_duration=0, end_after=0))))) == 4
    assert detect_events("x" * 9, Site(actions=["walk"])) == []


def detect_events_at(times, rate=None):
    """Return the events of a person who falls in every frame at `times`, as tracked by a `Reporter`."""
    reporter, detector = Reporter(MANIFEST, Site(), rate), EventDetector(Site(), Source("a", rate), CLASSES)
    events = []
    for frame_index, time in enumerate(times):
        result, _ = reporter.build_frame_result(build_detections((0, 0.9)), time, FRAME_SIZE)
        events += detector.update(result, frame_index, time, FRAME_SIZE)
    return events + detector.close("stopped")


@pytest.mark.parametrize("gap_seconds", [600, 3, -3600])
def test_events_and_tracks_end_at_a_gap(gap_seconds):
    events = detect_events_at([index / 10 + gap_seconds * (index >= 7) for index in range(14)])
    assert [(event.person, event.frame) for event in events] == [(0, 3), (0, 6), (1, 10), (1, 13)]
    assert [event.duration for event in events[1::2]] == [0.6, 0.6]


@pytest.mark.parametrize("times", [[0, 600], [0, 0.1, 600, 600.1], [0, 0.1, 0.2, 600, 1200, 1200.1]])
def test_gap_does_not_count_towards_min_duration(times):
    assert detect_events_at(times) == []


@pytest.mark.parametrize(
    ("times", "rate"), [([0, 60, 160, 260], 0.01), ([0, 4, 8, 16, 20], 0.2), ([0, 5, 10, 20, 25], None)]
)
def test_low_frame_rate_is_not_a_gap(times, rate):
    start, end = detect_events_at(times, rate)
    assert (start.person, end.person, end.duration) == (0, 0, times[-1])


def test_whole_frame_event_ends_at_a_gap():
    detector, result = EventDetector(Site(), Source("a"), CLASSES), FrameResult([], dict(fall=0.9))
    events = [detector.update(result, index, time, FRAME_SIZE) for index, time in enumerate([0, 0.5, 600])]
    assert [(event.time, event.duration) for event in events[-1]] == [(0.5, 0.5)]


def test_detector_filters_people_by_zone():
    assert detect_events("xxxx", zones=dict(hall=LEFT_HALF))[0]["zones"] == ["hall"]
    assert not detect_events("xxxx", left=300, zones=dict(hall=LEFT_HALF))
    assert not detect_events("xxxx", ignore=dict(tv=LEFT_HALF))
    assert detect_events("xxxx", left=300, ignore=dict(tv=LEFT_HALF))


def test_is_point_in_polygon_handles_concave_polygon():
    polygon = [(0, 0), (1, 0), (1, 1), (0.5, 0.2), (0, 1)]
    assert [is_point_in_polygon(polygon, x, 0.6) for x in (0.1, 0.5, 0.9)] == [True, False, True]


@given(st.text("x.", max_size=60), st.sampled_from([0, 0.2, 0.5]), st.sampled_from([0, 0.1, 1]))
def test_detector_alternates_starts_and_ends_and_detects_long_intervals(pattern, min_duration, end_after):
    events = detect_events(pattern, Site(min_duration=min_duration, end_after=end_after))
    assert [event["event"] for event in events] == ["start", "end"] * (len(events) // 2)
    assert all(event["duration"] >= min_duration for event in events[1::2])
    assert events or "x" * (round(10 * min_duration) + 1) not in pattern


@pytest.mark.parametrize("hours", [0.25, pytest.param(4, marks=pytest.mark.slow)])
def test_detector_and_tracker_state_stays_bounded(hours):
    reporter, detector = Reporter(MANIFEST, Site()), EventDetector(Site(), Source("a"), CLASSES)
    event_count, fps = 0, 2
    for frame_index in range(round(hours * 3600 * fps)):
        detections = build_detections((frame_index // 4 % 7 * 50, 0.9))
        result, smoothed = reporter.build_frame_result(detections, frame_index / fps, FRAME_SIZE)
        event_count += len(detector.update(result, frame_index, frame_index / fps, FRAME_SIZE))
    assert event_count > 3500 * hours
    assert len(reporter._tracker._tracks) <= 2
    assert len(detector._intervals) <= 2
    assert np.isfinite(smoothed.scores).all()
