"""Random access by time to the frames of a video file or an image directory."""

import gc
import math
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import get_ident
from typing import Self

import numpy as np
from PIL import Image

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.file_signature import get_file_signature
from mmedge.video.frame import Frame
from mmedge.video.reader import VideoFile

_NUMBERED_IMAGE_PATTERN = re.compile(r"(.*?)(\d+)(\.(?:jpe?g|png))", re.IGNORECASE)
_MAX_CLIP_FRAMES = 32  # the longest clip in the packaged configs
_MAX_READ_AHEAD_SECONDS = 2.0  # beyond this distance, seeking is faster than decoding sequentially


@dataclass(frozen=True)
class ConstantRateSource:
    """A sequence of `frame_count` images at a constant `fps`."""

    path: Path
    fps: float
    frame_count: int

    def read_image(self, index: int) -> np.ndarray:
        raise NotImplementedError

    def read_images_at(self, times: Sequence[float]) -> list[np.ndarray]:
        indices = [min(max(int(time * self.fps), 0), self.frame_count - 1) for time in times]
        images = {index: self.read_image(index) for index in sorted(set(indices))}
        return [images[index] for index in indices]

    def read_images_between(self, after: float, until: float) -> tuple[list[float], list[np.ndarray]]:
        last_index = min(int(until * self.fps), self.frame_count - 1)
        indices = range(min(max(math.floor(after * self.fps) + 1, 0), last_index), last_index + 1)
        return [index / self.fps for index in indices], [self.read_image(index) for index in indices]


@dataclass(frozen=True)
class ImageDirectorySource(ConstantRateSource):
    """A directory of numbered image files."""

    prefix: str
    digit_count: int
    first_number: int
    suffix: str

    @classmethod
    def from_directory(cls, path: Path, fps: float) -> Self:
        if not path.is_dir():
            raise MMEdgeError(f"The frame directory {path} is missing.")
        names = (entry.name for entry in os.scandir(path) if not entry.name.startswith("."))
        matches = {int(match[2]): match for name in names if (match := _NUMBERED_IMAGE_PATTERN.fullmatch(name))}
        if not matches:
            raise MMEdgeError(f"{path} contains no numbered .jpg or .png frames.")
        first_match = matches[min(matches)]
        source = cls(path, fps, len(matches), first_match[1], len(first_match[2]), min(min(matches), 1), first_match[3])
        for index in range(source.frame_count):
            if source.first_number + index not in matches:
                raise MMEdgeError(f"The frame {source.get_frame_path(index)} is missing.")
        return source

    def get_frame_path(self, index: int) -> Path:
        return self.path / f"{self.prefix}{self.first_number + index:0{self.digit_count}d}{self.suffix}"

    def read_image(self, index: int) -> np.ndarray:
        path = self.get_frame_path(index)
        try:
            return _read_image_cached(path, get_file_signature(path))
        except OSError as error:
            raise MMEdgeError(f"Cannot read the frame {path}: {error}") from error


@lru_cache(maxsize=_MAX_CLIP_FRAMES + 1)
def _read_image_cached(path: Path, file_signature: object) -> np.ndarray:
    """Decode `path`. With the cache, reading a directory's clips in order decodes each frame once."""
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


@dataclass(frozen=True)
class VideoFileSource:
    """A video file, whose frame rate can vary."""

    path: Path

    def read_images_at(self, times: Sequence[float]) -> list[np.ndarray]:
        """Return the image displayed at each of the ascending `times`, which are clamped to the video's duration."""
        frames = self._read_frames(times[0], times[-1])
        indices = np.searchsorted([frame.time for frame in frames], times, side="right") - 1
        return [frames[max(index, 0)].to_rgb() for index in indices]

    def read_images_between(self, after: float, until: float) -> tuple[list[float], list[np.ndarray]]:
        """Return the times and images of the frames in the interval (`after`, `until`].

        If the interval contains no frame, return the frame that is displayed throughout it.
        """
        frames = self._read_frames(after, until)
        selected_frames = [frame for frame in frames if after < frame.time <= until] or [frames[0]]
        return [frame.time for frame in selected_frames], [frame.to_rgb() for frame in selected_frames]

    def _read_frames(self, start: float, end: float) -> Sequence[Frame]:
        cursor = _get_decoder_cursor(self.path, get_ident(), get_file_signature(self.path))
        return cursor.read_frames(max(start, 0), end)


class _DecoderCursor:
    """Buffers the most recent clip, so that reading a video's clips in order decodes each frame once."""

    def __init__(self, path: Path) -> None:
        self._video = VideoFile(path)
        self._frame_iterator: Iterator[Frame] = iter(())
        self._buffered_frames: deque[Frame] = deque()
        self._start_time = np.inf

    def read_frames(self, start: float, end: float) -> Sequence[Frame]:
        """Return the frames from the one displayed at `start` to at least the one displayed at `end`."""
        buffered_frames = self._buffered_frames
        if not buffered_frames or not self._start_time <= start <= buffered_frames[-1].time + _MAX_READ_AHEAD_SECONDS:
            buffered_frames.clear()
            self._frame_iterator = self._video.read_frames_from(start)
        self._start_time = start
        while True:
            while len(buffered_frames) > 1 and buffered_frames[1].time <= start:
                buffered_frames.popleft()
            if buffered_frames and buffered_frames[-1].time > end:
                break
            if (frame := next(self._frame_iterator, None)) is None:
                break
            buffered_frames.append(frame)
        return buffered_frames


@lru_cache(maxsize=1)
def _get_decoder_cursor(path: Path, thread_id: int, file_signature: object) -> _DecoderCursor:
    return _DecoderCursor(path)


# A forked loader worker must neither share its parent's decoder nor free it: that joins threads which the child lacks.
os.register_at_fork(before=_get_decoder_cursor.cache_clear, after_in_child=gc.freeze)

type FrameSource = ImageDirectorySource | VideoFileSource
