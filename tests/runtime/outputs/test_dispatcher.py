"""Delivery from the event store to callbacks and the dashboard."""

import json

import pytest
from live_sources import LONG_TIMEOUTS, watch_cameras
from loopback import fetch_path, find_free_port, wait_until
from stored_events import CAMERA, make_start_event, open_dispatcher, read_stored_events

from mmedge.runtime import Site
from mmedge.runtime.service import open_session


def test_event_is_committed_before_callback_and_dashboard_see_it(camera_model, state_directory):
    port, observations = find_free_port(), []

    def record_observation(event):
        observations.append((event, read_stored_events(state_directory)))

    with open_session(camera_model, Site(web=str(port)), [CAMERA], on_event=record_observation) as context:
        context.session.listeners.handle_event(make_start_event())
        ((event, stored_events),) = observations
        assert event["id"] and [event] == stored_events == json.loads(fetch_path(port, "/status.json"))["events"]


def test_callback_receives_end_after_its_exception_ended_previous_run():
    def raise_error(event):
        raise ZeroDivisionError

    with (
        pytest.raises(ZeroDivisionError),
        open_dispatcher(CAMERA, lambda dispatcher: dispatcher.set_event_callback(raise_error)) as dispatcher,
    ):
        dispatcher.handle_event(make_start_event())
    events = []
    with open_dispatcher(CAMERA, lambda dispatcher: dispatcher.set_event_callback(events.append)):
        assert [event["reason"] for event in events] == ["crashed"]


def test_watch_uses_data_directory_of_site(camera_model, camera_streams, camera_server, tmp_path, state_directory):
    cameras = dict(a=camera_server.add_stream(camera_streams[0]))
    with watch_cameras(camera_model, cameras, data_directory=str(tmp_path), **LONG_TIMEOUTS) as (_, events, _):
        wait_until(lambda: len(events) > 1)
    assert read_stored_events(tmp_path) == events and not state_directory.exists()
