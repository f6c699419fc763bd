"""A live source's rotation, crop and name, and its wait for a keyframe."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from live_sources import (
    CAMERA_ENCODING,
    LONG_TIMEOUTS,
    collect_results,
    watch_cameras,
)
from loopback import fetch_path, find_free_port, wait_until
from recording_servers import RecordingServer
from video_files import write_numbered_video, write_video

from mmedge.core.boxes import compute_iou
from mmedge.runtime import Site, watch
from mmedge.runtime.pipeline import camera_worker

TS_HEADER_BYTES = 3 * 188


@pytest.fixture(scope="module")
def stream_with_late_keyframe(tmp_path_factory):
    """An MPEG-TS stream whose first keyframe follows 699 packets."""
    options = dict(g="700", bf="0", sc_threshold="0", preset="ultrafast")
    path = write_numbered_video(tmp_path_factory.mktemp("stream") / "a.ts", 710, options=options)
    with av.open(path) as container:
        offset = list(container.demux())[1].pos
    data = path.read_bytes()
    return data[:TS_HEADER_BYTES] + data[offset:]


def test_worker_waits_for_late_keyframe(camera_model, camera_server, stream_with_late_keyframe):
    cameras = dict(a=camera_server.add_camera(lambda: [stream_with_late_keyframe]))
    with watch_cameras(camera_model, cameras, **LONG_TIMEOUTS) as (results, events, _):
        wait_until(lambda: results["a"])
    assert [event["event"] for event in events if "action" not in event] == ["camera_up"]


def test_worker_reports_stream_without_keyframe(camera_model, camera_server, stream_with_late_keyframe, monkeypatch):
    monkeypatch.setattr(camera_worker, "_KEYFRAME_TIMEOUT_SECONDS", 0)
    cameras = dict(a=camera_server.add_camera(lambda: [stream_with_late_keyframe]))
    with watch_cameras(camera_model, cameras, **LONG_TIMEOUTS) as (results, events, _):
        wait_until(lambda: results["a"])
    assert [event["event"] for event in events if "action" not in event] == ["camera_down", "camera_up"]


def test_worker_applies_rotation_and_crop(camera_model, demo_images, camera_server, tmp_path):
    images = demo_images[:20]
    padded_images = [np.rot90(np.concatenate([np.zeros_like(image), image], axis=1)) for image in images]
    url = camera_server.add_stream(write_video(tmp_path / "sideways.ts", padded_images, **CAMERA_ENCODING))
    cameras = dict(a=dict(url=url, rotation=90, crop=[0.5, 0, 1, 1]))
    with watch_cameras(camera_model, cameras, **LONG_TIMEOUTS) as (results, _, _):
        wait_until(lambda: len(results["a"]) >= 15)
    expected = collect_results(camera_model, write_video(tmp_path / "upright.ts", images, **CAMERA_ENCODING))[14]
    expected_boxes = np.array([person["box"] for person in expected["people"]])
    assert compute_iou(np.array(results["a"][14]["people"][0]["box"]), expected_boxes).max() > 0.8


def test_token_in_path_reaches_no_output(camera_model, camera_streams, tmp_path, caplog):
    caplog.set_level("INFO", "mmedge")
    tokens, records, stop, port = ("Qm7xT2vLp9", "Rb4nW8kJd3"), [], threading.Event(), find_free_port()
    site = Site(web=port, events=tmp_path / "events.jsonl", data_directory=tmp_path)
    routes = {f"/{token}": camera_streams[0].read_bytes() for token in tokens}
    with RecordingServer(routes=routes) as server, ThreadPoolExecutor() as pool:
        urls = [server.get_url(f"{path}?key={tokens[0]}") for path in (*routes, f"/missing/{tokens[0]}")]
        future = pool.submit(watch, *urls, site=site, model=camera_model, on_result=records.append, stop=stop)
        try:
            wait_until(lambda: len({record["source"] for record in records}) == 2 and "is down" in caplog.text)
            outputs = [fetch_path(port, path) for path in ("/", "/status.json", "/metrics")]
        finally:
            stop.set()
            future.result()
    outputs += [path.read_bytes() + bytes(path) for path in tmp_path.rglob("*") if path.is_file()]
    outputs += json.dumps(records).encode(), caplog.text.encode()
    assert not any(token.encode() in output for token in tokens for output in outputs)
