"""Isolation between cameras, and the errors that end a run."""

import json
import os
import shutil
from itertools import islice

import av
import pytest
from commands import capture_cli_error, read_jsonl, require_executables
from live_sources import (
    BACKEND_OPTIONS,
    LONG_TIMEOUTS,
    PASSWORD,
    collect_results,
    start_server,
    strip_source_names,
    watch_cameras,
)
from loopback import RtspServer, wait_until

from mmedge.runtime import MMEdgeError, Site, watch
from mmedge.video.reader import VideoFile


@pytest.fixture
def zero_startup_timeout(monkeypatch):
    monkeypatch.setattr("mmedge.cli.run._STARTUP_TIMEOUT_SECONDS", 0)


def test_session_results_match_for_concurrent_camera_single_camera_and_file(
    camera_model, camera_streams, camera_server
):
    frame_count = 27
    cameras = {str(index): camera_server.add_stream(path) for index, path in enumerate(camera_streams)}
    with watch_cameras(camera_model, cameras, **LONG_TIMEOUTS) as (concurrent_results, events, _):
        wait_until(lambda: all(len(concurrent_results[name]) >= frame_count for name in cameras))
    with watch_cameras(camera_model, {"1": cameras["1"]}, **LONG_TIMEOUTS) as (single_results, _, _):
        wait_until(lambda: len(single_results["1"]) >= frame_count)
    expected = strip_source_names(collect_results(camera_model, camera_streams[1])[:frame_count])
    assert strip_source_names(concurrent_results["1"][:frame_count]) == expected
    assert strip_source_names(single_results["1"][:frame_count]) == expected
    assert strip_source_names(concurrent_results["0"][:frame_count]) != expected
    assert any(record["people"] for record in single_results["1"])
    event_types = [event["event"] for event in events]
    assert event_types.count("camera_up") == 3
    assert event_types.count("start") == event_types.count("end") > 0


def test_session_propagates_callback_exception(camera_model, camera_streams, camera_server):
    with pytest.raises(ZeroDivisionError):
        watch(camera_server.add_stream(camera_streams[0]), model=camera_model, on_result=lambda record: 1 / 0)


@pytest.mark.usefixtures("zero_startup_timeout")
def test_session_fails_if_no_camera_opens(camera_server, tmp_path, capsys):
    url = camera_server.add_camera(lambda: [b"<html>Log in</html>"], keep_open=False, headers={"Content-Length": 19})
    events_path = tmp_path / "events.jsonl"
    message = capture_cli_error(
        "run", *BACKEND_OPTIONS, url.replace("://", f"://admin:{PASSWORD}@"), "--events", events_path
    )
    assert "Cannot open http://127.0.0.1" in message and "Invalid data" in message
    assert json.loads(events_path.read_text())["event"] == "camera_down"
    assert PASSWORD not in f"{message}{events_path.read_text()}{capsys.readouterr()}"
    assert "Cannot open /dev/video99: No such file" in capture_cli_error("run", *BACKEND_OPTIONS, "99")


@require_executables("mediamtx", "ffmpeg")
@pytest.mark.usefixtures("zero_startup_timeout")
def test_session_reports_rejected_rtsp_password(camera_video, exit_stack, tmp_path, capsys):
    server = start_server(exit_stack, RtspServer(tmp_path, dict(a=camera_video), "other"))
    message = capture_cli_error("run", *BACKEND_OPTIONS, server.get_url("a").replace("other", PASSWORD))
    assert "401" in message
    assert PASSWORD not in f"{message}{capsys.readouterr()}"


def test_watch_raises_for_unreadable_file_after_other_files(camera_model, camera_streams, tmp_path):
    (bad_path := tmp_path / "bad.mp4").write_text("not a video")
    good_path = shutil.copy(camera_streams[1], tmp_path / os.fsdecode(b"caf\xe9.ts"))
    records, site = [], Site(events=str(tmp_path / "events.jsonl"))
    with pytest.raises(MMEdgeError, match=r"1 of 2 sources .*bad\.mp4"):
        watch(bad_path, good_path, site=site, model=camera_model, on_result=records.append)
    assert [record["source"] for record in records] == [f"{tmp_path}/caf%E9.ts"] * 30
    assert {event["event"] for event in read_jsonl(tmp_path / "events.jsonl")} == {"start", "end"}


@pytest.mark.parametrize("error", [av.InvalidDataError(1, "Invalid data"), ValueError("Invalid data")])
def test_file_that_fails_midway_keeps_results_and_ends_events(error, camera_model, camera_streams, monkeypatch):
    def read_frames_and_fail(video):
        yield from islice(read_frames(video), 20)
        raise error

    read_frames = VideoFile.__iter__
    monkeypatch.setattr(VideoFile, "__iter__", read_frames_and_fail)
    records, events = [], []
    with pytest.raises(MMEdgeError, match=r"Cannot read the video .*30\.ts: Invalid data"):
        watch(camera_streams[1], model=camera_model, on_result=records.append, on_event=events.append)
    event_types = [event["event"] for event in events]
    assert len(records) == 20 and event_types.count("start") == event_types.count("end") > 0


def test_failed_output_ends_run_and_open_events(camera_model, camera_streams):
    def fail_after_first_event(record):
        if events:
            raise OSError("output failed")

    events = []
    with pytest.raises(OSError, match="output failed"):
        watch(*camera_streams[1:], model=camera_model, on_result=fail_after_first_event, on_event=events.append)
    event_types = [event["event"] for event in events]
    assert event_types.count("start") == event_types.count("end") > 0


def test_unreadable_file_does_not_stop_camera(camera_model, camera_streams, camera_server, tmp_path):
    (bad_path := tmp_path / "bad.mp4").write_text("not a video")
    cameras = dict(file=str(bad_path), camera=camera_server.add_stream(camera_streams[0]))
    with (
        pytest.raises(MMEdgeError, match=r"bad\.mp4"),
        watch_cameras(camera_model, cameras, **LONG_TIMEOUTS) as (results, _, _),
    ):
        wait_until(lambda: len(results["camera"]) >= 20)
    assert len(results["camera"]) >= 20
