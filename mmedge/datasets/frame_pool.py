"""A cache of downscaled frames, so that training on high-resolution videos does not wait for the decoder."""

import math
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmedge.video.frame import Frame
from mmedge.video.random_access import FrameSource, VideoFileSource
from mmedge.video.reader import VideoFile

_MAX_BUDGET_CLIPS = 400  # the initial and maximum decode budget, so that the first steps see several scenes
_PREROLL_SECONDS = 2


class _CachedFrame(NamedTuple):
    time: float
    pixels: np.ndarray
    source_size: tuple[int, int]

    def to_rgb(self) -> np.ndarray:
        return self.pixels


def _count_bytes(frames: list[_CachedFrame]) -> int:
    return sum(frame.pixels.nbytes for frame in frames)


def _get_second_range(start_time: float, end_time: float) -> range:
    return range(max(math.floor(start_time), 0), max(math.floor(end_time), 0) + 1)


class FramePool:
    """Cache whole seconds of video at no more than `size` (width, height), and evict the oldest beyond `gigabytes`.

    The pool also tracks a decode budget in pixels, to which each clip adds `megapixels_per_clip`.
    """

    def __init__(self, *, gigabytes: float, size: Sequence[int] = (384, 288), megapixels_per_clip: float = 6) -> None:
        self._free_bytes = gigabytes * 1e9
        self._max_size = (size[0], size[1])
        self._pixels_per_clip = megapixels_per_clip * 1e6
        self._pixel_budget = _MAX_BUDGET_CLIPS * self._pixels_per_clip
        # By (video path, second). Each entry starts with the last frame at or before the start of its second.
        self._cached_frames: OrderedDict[tuple[Path, int], list[_CachedFrame]] = OrderedDict()

    def wrap_source(self, source: FrameSource) -> FrameSource:
        """Return a source that reads through the cache if `source` is a video file, and otherwise `source`."""
        return PooledVideoSource(source.path, self) if isinstance(source, VideoFileSource) else source

    def refill_decode_budget(self) -> bool:
        """Add one clip's allowance to the budget, and return whether the budget permits decoding."""
        self._pixel_budget = min(self._pixel_budget + self._pixels_per_clip, _MAX_BUDGET_CLIPS * self._pixels_per_clip)
        return self._pixel_budget >= 0

    def is_cached(self, source: FrameSource, start_time: float, end_time: float) -> bool:
        """Return whether the time range is cached. Image files need no seeking, so they always count as cached."""
        if not isinstance(source, VideoFileSource):
            return True
        return all((source.path, second) in self._cached_frames for second in _get_second_range(start_time, end_time))

    def get_frames(self, path: Path, start_time: float, end_time: float) -> list[_CachedFrame]:
        """Return the frames from the one displayed at `start_time` to the one displayed at `end_time`."""
        seconds = _get_second_range(start_time, end_time)
        if missing_seconds := [second for second in seconds if (path, second) not in self._cached_frames]:
            self._decode_seconds(path, missing_seconds[0], missing_seconds[-1])
        frames_by_time = {frame.time: frame for second in seconds for frame in self._cached_frames[path, second]}
        while self._free_bytes < 0 and self._cached_frames:
            self._free_bytes += _count_bytes(self._cached_frames.popitem(last=False)[1])
        start, stop = np.searchsorted(list(frames_by_time), [start_time, end_time], side="right").clip(min=1)
        return list(frames_by_time.values())[start - 1 : stop]

    def _decode_seconds(self, path: Path, first_second: int, last_second: int) -> None:
        """Cache the range, and up to `_PREROLL_SECONDS` before it that seeking from the keyframe decodes anyway."""
        frames: list[_CachedFrame] = []
        earliest_second = max(first_second - _PREROLL_SECONDS, 0)

        def cache_frame(frame: Frame) -> None:
            frames.append(_CachedFrame(frame.time, frame.to_downscaled_rgb(self._max_size), frame.size))

        with VideoFile(path, multithreaded=True) as video:
            decoded_frames = video.read_frames_from(first_second)
            previous_frame = next(decoded_frames)
            for frame in chain([previous_frame], decoded_frames):
                self._pixel_budget -= frame.image.width * frame.image.height
                if frame is not previous_frame and frame.time > earliest_second:
                    cache_frame(previous_frame)
                previous_frame = frame
                if frame.time >= last_second + 1:
                    break
        cache_frame(previous_frame)
        times = [frame.time for frame in frames]
        for second in range(min(max(math.ceil(times[0]), earliest_second), first_second), last_second + 1):
            if (path, second) not in self._cached_frames:
                start = max(bisect_right(times, second) - 1, 0)
                self._cached_frames[path, second] = frames[start : max(bisect_left(times, second + 1), start + 1)]
                self._free_bytes -= _count_bytes(self._cached_frames[path, second])


@dataclass(frozen=True)
class PooledVideoSource(VideoFileSource):
    """A video file whose frames are read through `pool`, and so may be downscaled."""

    pool: FramePool

    def get_source_size(self, time: float) -> tuple[int, int]:
        """Return the (width, height) of the frame at `time` before downscaling."""
        return self.pool.get_frames(self.path, time, time)[0].source_size

    def _read_frames(self, start_time: float, end_time: float) -> Sequence[_CachedFrame]:  # type: ignore[override]
        return self.pool.get_frames(self.path, start_time, end_time)
