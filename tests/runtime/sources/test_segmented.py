"""Pacing and deduplication of streams that arrive a segment at a time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import av
import numpy as np
import pytest
from live_sources import CAMERA_ENCODING
from loopback import wait_until
from recording_servers import RecordingServer
from video_files import decode_frame_number, write_numbered_video

from mmedge.runtime.sources import packet_reader
from mmedge.runtime.sources.packet_reader import PacketReader
from mmedge.video import network
from mmedge.video.network import StreamConfig, open_stream


class SimulatedClock(threading.Event):
    """A stop event whose `wait` advances the time that `monotonic` returns."""

    now = 0.0

    def monotonic(self):
        return self.now

    def wait(self, timeout=None):
        self.now += timeout
        return self.is_set()


@contextmanager
def read_batches(url, timeout, monkeypatch):
    """Yield the list of batches that a reader with the default `max_lag` produces, in simulated time."""
    batches, clock = [], SimulatedClock()
    monkeypatch.setattr(packet_reader, "time", clock)
    monkeypatch.setattr("mmedge.runtime.sources.segmented.time", clock)
    reader = PacketReader(StreamConfig(url, timeout), 0.3, lambda: batches.append(reader.dequeue_batch()))
    with ThreadPoolExecutor() as pool:
        future = pool.submit(reader.read_packets, clock)
        try:
            yield batches
        finally:
            clock.set()
            future.result()


def get_packets(batches):
    return [queued for batch in batches for queued in batch.packets]


def count_disconnects(batches):
    return sum(bool(batch.disconnect_reason) for batch in batches)


def remux_video(source_path, output_path, **options):
    with av.open(source_path) as source, av.open(output_path, "w", options=options) as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            output.mux(packet)


@pytest.fixture
def video_path(tmp_path):
    return write_numbered_video(tmp_path / "a.mkv", 50, **CAMERA_ENCODING)


@pytest.fixture
def playlist_server(video_path, tmp_path, monkeypatch):
    """Serves a playlist of five segments of 10 frames, without #EXT-X-ENDLIST."""
    monkeypatch.setattr(network, "time", SimpleNamespace(sleep=lambda seconds: None))
    remux_video(video_path, tmp_path / "a.m3u8", hls_time="0.6", hls_playlist_type="event", hls_flags="omit_endlist")
    with RecordingServer(routes={f"/{path.name}": path.read_bytes() for path in tmp_path.iterdir()}) as server:
        yield server


def assert_paced(packets):
    assert np.median(np.diff([queued.arrival_time for queued in packets])) == pytest.approx(1 / 15, rel=0.15)


def test_recorded_playlist_is_paced_from_start_and_not_repeated(playlist_server, monkeypatch):
    monkeypatch.setattr(network, "_PLAYLIST_WAIT_SEGMENTS", 0)
    with read_batches(playlist_server.get_url("/a.m3u8"), 3, monkeypatch) as batches:
        wait_until(lambda: len(get_packets(batches)) >= 49)
        wait_until(lambda: count_disconnects(batches) >= 2)
    packets = get_packets(batches)
    assert len(packets) == 50 and min(np.diff([queued.packet.pts for queued in packets])) > 0
    assert_paced(packets)


def test_growing_playlist_is_joined_near_its_end(playlist_server, monkeypatch):
    def append_segment(seconds):
        playlist_server.routes["/a.m3u8"] += b"#EXTINF:0.667,\na4.ts\n"

    monkeypatch.setattr(network.time, "sleep", append_segment)
    with open_stream(StreamConfig(playlist_server.get_url("/a.m3u8"), 60), rewind=True) as stream:
        assert not stream.is_complete_file
        assert decode_frame_number(next(stream.container.decode()).to_ndarray(format="rgb24")) == 30
        assert stream.container.read_timeout == 62  # allows for two segments of a second


def test_fragmented_mp4_without_size_is_live_and_paced(video_path, camera_server, tmp_path, monkeypatch):
    remux_video(video_path, path := tmp_path / "a.mp4", movflags="empty_moov+frag_keyframe")
    with read_batches(camera_server.add_stream(path, keep_open=False), 60, monkeypatch) as batches:
        wait_until(lambda: len(get_packets(batches)) > 50)  # it reconnects
    assert_paced(get_packets(batches))
    url = camera_server.add_stream(path, keep_open=False, headers={"Content-Length": path.stat().st_size})
    with open_stream(StreamConfig(url, 60)) as stream:
        assert stream.is_complete_file
