"""Reconnection and queue limits, against an HTTP server that stalls, disconnects or sends too fast."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from live_sources import collect_results, strip_source_names, watch_cameras
from loopback import wait_until
from video_files import write_video

from mmedge.runtime.sources import packet_reader
from mmedge.runtime.sources.packet_reader import PacketReader
from mmedge.video.network import StreamConfig


def test_reader_reconnects_without_affecting_other_cameras(camera_model, camera_streams, camera_server):
    data = camera_streams[0].read_bytes()

    def generate_realtime_chunks():
        for _ in range(100):
            for start in range(0, len(data), 2000):
                time.sleep(2 / len(data) * 2000)
                yield data[start : start + 2000]

    cameras = dict(
        stalling=camera_server.add_stream(camera_streams[0]),
        closing=camera_server.add_stream(camera_streams[0], keep_open=False),
        stable=camera_server.add_camera(generate_realtime_chunks),
    )

    def get_state_changes(name):
        return [event["event"] for event in events if event["source"] == name and "action" not in event]

    with watch_cameras(camera_model, cameras, serve_metrics=True, timeout=2) as (results, events, get_metric):
        wait_until(lambda: all(len(get_state_changes(name)) >= 3 for name in ("stalling", "closing")))
        wait_until(lambda: results["stable"])
        assert get_metric("camera_outages_total", "stalling") >= 1
    for name in ("stalling", "closing"):
        assert get_state_changes(name)[:3] == ["camera_up", "camera_down", "camera_up"]
    assert get_state_changes("stable") == ["camera_up"]
    for records in results.values():  # monotonic, although timestamps restart on each connection
        assert np.diff([(record["frame"], record["time"]) for record in records], axis=0).min(initial=1) >= 0
    for name in cameras:
        open_event_count = 0
        for event in (event for event in events if event["source"] == name):
            open_event_count += dict(start=1, end=-1).get(event["event"], 0)
            assert event["event"] != "camera_down" or not open_event_count


@pytest.mark.parametrize(("status", "expected_delay"), [(404, 0.5), (401, 30)])
def test_reader_selects_retry_delay_and_does_not_reconnect_after_stop(status, expected_delay, camera_server):
    delays, reasons = [], []

    class RecordingEvent(threading.Event):
        def wait(self, timeout=None):
            delays.append(timeout)
            if len(delays) == 2:
                self.set()

    url = camera_server.add_camera(list, keep_open=False, status=status)
    reader = PacketReader(StreamConfig(url, 60), 60, lambda: reasons.append(reader.dequeue_batch().disconnect_reason))
    assert reader.read_packets(RecordingEvent()) is False
    assert delays == [expected_delay] * 2
    assert len(reasons) == 2 and all(str(status) in reason for reason in reasons)


def test_reader_drops_and_counts_frames_beyond_max_lag(camera_model, camera_streams, camera_server):
    data = camera_streams[0].read_bytes()
    cameras = dict(a=camera_server.add_camera(lambda: [data] * 100))
    with watch_cameras(camera_model, cameras, serve_metrics=True, max_lag=0.05, timeout=60) as (results, _, get_metric):
        wait_until(lambda: results["a"] and results["a"][-1]["frame"] > 2990)
        assert get_metric("frames_dropped_total", "a") > 2000
        assert len(results["a"]) < 1000


def test_reader_bounds_queue_without_consumer(demo_images, camera_server, tmp_path, monkeypatch):
    monkeypatch.setattr(packet_reader, "_MAX_QUEUED_PACKETS", 8)
    path = write_video(tmp_path / "a.ts", demo_images[:60], options=dict(g="100"))
    queue_sizes, stop = [], threading.Event()
    url = camera_server.add_stream(path, keep_open=False)
    reader = PacketReader(StreamConfig(url, 60), 60, lambda: queue_sizes.append(len(reader._queue)))
    with ThreadPoolExecutor() as pool:
        pool.submit(reader.read_packets, stop)
        try:
            wait_until(lambda: len(queue_sizes) > 60)
        finally:
            stop.set()
    assert max(queue_sizes) == 9
    assert reader.dequeue_batch().skipped_count >= 60


def test_reader_treats_remote_file_as_finite_source(camera_model, demo_images, camera_server, tmp_path):
    path = write_video(tmp_path / "a.mkv", demo_images[:30], fps=15)
    url = camera_server.add_stream(path, keep_open=False, headers={"Content-Length": path.stat().st_size})
    expected = strip_source_names(collect_results(camera_model, path))
    assert strip_source_names(collect_results(camera_model, url)) == expected
    assert len(expected) == 30
