"""Encoding of video that browsers can play: H.264 in MP4, 4:2:0, with the index at the start."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter

from mmedge.utils.files import write_atomically

_TICKS_PER_SECOND = 90_000
_MAX_FRAME_TICKS = 6 * 3600 * _TICKS_PER_SECOND  # MP4 stores a frame's duration in 31 bits
_BT601 = 6  # FFmpeg's id of the color matrix that its RGB conversion uses
_ENCODER_OPTIONS = {"crf": "20", "preset": "veryfast", "tune": "zerolatency"}  # no look-ahead, to limit memory use


class VideoWriter:
    def __init__(self, container: OutputContainer, fps: float) -> None:
        self._container = container
        self._reformatter = VideoReformatter()
        self._last_timestamp = -1
        self._skipped_ticks = 0
        self._stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), _ENCODER_OPTIONS)
        self._stream.codec_context.time_base = Fraction(1, _TICKS_PER_SECOND)
        self._stream.codec_context.colorspace = _BT601

    def write(self, rgb: np.ndarray, time: float, sample_aspect_ratio: Fraction | int = 1) -> None:
        """Encode the (H, W, 3) uint8 frame `rgb` at `time` seconds.

        Every frame is scaled to the first frame's size, rounded up to even dimensions, and is displayed with the first
        frame's `sample_aspect_ratio`. A gap of over 6 hours is shortened to 6 hours.
        """
        encoder = self._stream.codec_context
        if self._last_timestamp < 0:
            encoder.height, encoder.width = (side + side % 2 for side in rgb.shape[:2])
            encoder.sample_aspect_ratio = sample_aspect_ratio
        frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
        frame = self._reformatter.reformat(frame, encoder.width, encoder.height, "yuv420p")
        interval = round(time * _TICKS_PER_SECOND) - self._skipped_ticks - self._last_timestamp
        self._skipped_ticks += max(interval - _MAX_FRAME_TICKS, 0)
        self._last_timestamp += min(max(interval, 1), _MAX_FRAME_TICKS)
        frame.pts = self._last_timestamp
        frame.time_base = Fraction(1, _TICKS_PER_SECOND)
        self._container.mux(self._stream.encode(frame))

    def flush(self) -> None:
        self._container.mux(self._stream.encode())


@contextmanager
def _open_writer(path: Path, fps: float, options: dict[str, str]) -> Iterator[VideoWriter]:
    with av.open(f"file:{path}", "w", "mp4", options) as container:
        writer = VideoWriter(container, fps)
        yield writer
        writer.flush()


@contextmanager
def open_video_writer(path: Path, fps: float) -> Iterator[VideoWriter]:
    """Yield a writer whose file is created atomically when the block exits without an exception."""
    options = {"movflags": "+faststart"}
    with write_atomically(path) as temporary_path, _open_writer(temporary_path, fps, options) as writer:
        yield writer


def open_fragmented_video_writer(path: Path, fps: float) -> AbstractContextManager[VideoWriter]:
    """Return a writer for a live source, which writes fragments directly to `path`.

    A power failure or a full disk then loses only the last seconds.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"movflags": "+empty_moov+default_base_moof", "frag_duration": "2000000", "flush_packets": "1"}
    return _open_writer(path, fps, options)


def save_video(path: Path, images: Iterable[np.ndarray], fps: float) -> Path:
    """Write `images` to `path` at a constant `fps`, and return `path`."""
    with open_video_writer(path, fps) as writer:
        for index, image in enumerate(images):
            writer.write(image, index / fps)
    return path
