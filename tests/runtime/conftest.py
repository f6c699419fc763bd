"""Fixtures for the tests of live sources."""

from contextlib import ExitStack

import pytest
from live_sources import CAMERA_ENCODING, HttpCameraServer
from pictures import DEMO_CLIP, read_video_frames
from video_files import write_video

from mmedge.runtime import Model


@pytest.fixture(scope="session")
def camera_model():
    return Model.load(backend="openvino", precision="fp32", workers=2)


@pytest.fixture(scope="session")
def demo_images():
    return read_video_frames(DEMO_CLIP)


@pytest.fixture(scope="session")
def camera_streams(demo_images, tmp_path_factory):
    """Three different MPEG-TS files of 30 frames."""
    directory = tmp_path_factory.mktemp("streams")
    return [
        write_video(directory / f"{start}.ts", demo_images[start : start + 30], **CAMERA_ENCODING)
        for start in (0, 30, 60)
    ]


@pytest.fixture(scope="session")
def camera_video(demo_images, tmp_path_factory):
    """The demo clip, encoded for an RTSP server."""
    path = tmp_path_factory.mktemp("camera") / "a.mp4"
    return write_video(path, demo_images, fps=15, options=dict(g="15", bf="0"))


@pytest.fixture
def camera_server(monkeypatch):
    # A stalled connection closes only at teardown, so a session would always wait for the full timeout.
    monkeypatch.setattr("mmedge.runtime.pipeline.session._SHUTDOWN_TIMEOUT_SECONDS", 0)
    with HttpCameraServer() as server:
        yield server


@pytest.fixture
def exit_stack():
    with ExitStack() as stack:
        yield stack
