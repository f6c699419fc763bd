"""Reporting of messages that cannot be delivered."""

import json

import pytest
from commands import capture_cli_error, read_jsonl, require_executables
from live_sources import BACKEND_OPTIONS, LONG_TIMEOUTS, start_server, watch_cameras
from loopback import MqttBroker, wait_until

from mmedge.utils.errors import MMEdgeError


@pytest.fixture(autouse=True)
def short_flush_timeout(monkeypatch):
    monkeypatch.setattr("mmedge.runtime.storage.outbox._FLUSH_TIMEOUT_SECONDS", 0.3)


def test_outbox_reports_full_disk_and_logs_events(camera_model, camera_streams, camera_server, caplog):
    cameras = dict(a=camera_server.add_stream(camera_streams[0]))
    options = dict(serve_metrics=True, events="/dev/full", **LONG_TIMEOUTS)
    with (
        pytest.raises(MMEdgeError, match=r"/dev/full did not receive \d+ messages: No space left"),
        watch_cameras(camera_model, cameras, **options) as (results, events, get_metric),
    ):
        wait_until(lambda: len(results["a"]) >= 27 and not get_metric("output_up", "/dev/full"))
    messages = [message for message in caplog.messages if message.startswith("Undelivered event")]
    assert [json.loads(message.partition(": ")[2]) for message in messages] == events
    assert len(events) > 2


@require_executables("mosquitto")
def test_outbox_reports_refused_broker_connection_and_logs_events(camera_streams, exit_stack, tmp_path, capsys):
    broker = start_server(exit_stack, MqttBroker(tmp_path, anonymous=False))
    events_path = tmp_path / "events.jsonl"
    output_options = "--mqtt", f"127.0.0.1:{broker.port}", "--events", events_path
    message = capture_cli_error("run", camera_streams[0], *BACKEND_OPTIONS, *output_options)
    event_count = len(read_jsonl(events_path))
    assert f"did not receive {event_count} messages: connection refused (Not authorized)" in message
    assert capsys.readouterr().err.count("Undelivered event") == event_count > 0
