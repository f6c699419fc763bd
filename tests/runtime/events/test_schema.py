"""The exact JSON text of each event type, including the order of its keys."""

from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from mmedge.core.results import FrameResult, Person
from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.events.detector import EventDetector
from mmedge.runtime.events.schema import CameraDown, CameraUp
from mmedge.runtime.outputs.dispatcher import MessageDispatcher

FULL_FRAME = [(0, 0), (1, 0), (1, 1), (0, 1)]
ACTIONS = {"fall": 0.81}
PERSON_RESULT = FrameResult([Person(0, [48.1, 20.0, 97.5, 131.2], 0.9, ACTIONS)])
WHOLE_FRAME_RESULT = FrameResult([], ACTIONS)


def detect_start_and_end(result, **source_fields):
    detector = EventDetector(Site(), Source("a.mp4", name="door", **source_fields), ["fall"])
    detector.update(result, 0, 0.0, (320, 240))
    return detector.update(result, 5, 0.5, (320, 240)) + detector.close("stopped")


def serialize_event(event, path):
    with ExitStack() as exit_stack:
        dispatcher = MessageDispatcher(exit_stack, [Source("a.mp4", name="door")])
        dispatcher.add_event_file(path)
        dispatcher.handle_event(event)
    return path.read_text()


PERSON_START, PERSON_END = detect_start_and_end(PERSON_RESULT, zones={"hall": FULL_FRAME})
START_WITHOUT_ZONES, _ = detect_start_and_end(PERSON_RESULT)
WHOLE_FRAME_START, WHOLE_FRAME_END = detect_start_and_end(WHOLE_FRAME_RESULT)
CASES = {
    "person_start": (
        PERSON_START,
        '{"event": "start", "source": "door", "action": "fall", "person": 0, "box": [48.1, 20.0, 97.5, 131.2], '
        '"zones": ["hall"], "frame": 5, "time": 0.5, "since": 0.0, "score": 0.81}',
    ),
    "person_start_without_zones": (
        START_WITHOUT_ZONES,
        '{"event": "start", "source": "door", "action": "fall", "person": 0, "box": [48.1, 20.0, 97.5, 131.2], '
        '"zones": [], "frame": 5, "time": 0.5, "since": 0.0, "score": 0.81}',
    ),
    "person_end": (
        PERSON_END,
        '{"event": "end", "source": "door", "action": "fall", "person": 0, "box": [48.1, 20.0, 97.5, 131.2], '
        '"zones": ["hall"], "frame": 5, "time": 0.5, "since": 0.0, "score": 0.81, '
        '"duration": 0.5, "reason": "stopped"}',
    ),
    "whole_frame_start": (
        WHOLE_FRAME_START,
        '{"event": "start", "source": "door", "action": "fall", "frame": 5, "time": 0.5, "since": 0.0, "score": 0.81}',
    ),
    "whole_frame_end": (
        WHOLE_FRAME_END,
        '{"event": "end", "source": "door", "action": "fall", "frame": 5, "time": 0.5, "since": 0.0, "score": 0.81, '
        '"duration": 0.5, "reason": "stopped"}',
    ),
    "camera_up": (CameraUp("door"), '{"event": "camera_up", "source": "door"}'),
    "camera_down": (CameraDown("door", "timeout"), '{"event": "camera_down", "source": "door", "reason": "timeout"}'),
}


@pytest.mark.parametrize(("event", "expected_json"), CASES.values(), ids=CASES.keys())
def test_event_json_without_clock(event, expected_json, tmp_path):
    assert serialize_event(event, tmp_path / "events.jsonl") == f"{expected_json}\n"


@pytest.mark.parametrize(("event", "expected_json"), CASES.values(), ids=CASES.keys())
def test_event_json_ends_with_clock(event, expected_json, tmp_path):
    text = serialize_event(replace(event, clock="2027-01-02T09:30:12.400+00:00"), tmp_path / "events.jsonl")
    assert text == expected_json.removesuffix("}") + ', "clock": "2027-01-02T09:30:12.400+00:00"}\n'
