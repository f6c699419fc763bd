"""The metadata of a video file that labels depend on: frame times and frame size."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from mmedge.core.scheduler import TIMESTAMP_TOLERANCE_SECONDS
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.file_signature import get_file_signature
from mmedge.video.reader import VideoFile

_FINGERPRINT_BYTES = 2**18


@dataclass(frozen=True, eq=False)
class VideoInfo:
    path: Path
    fps: float
    times: np.ndarray  # of each frame, in seconds

    @property
    def duration(self) -> float:
        return float(self.times[-1]) + 1 / self.fps

    def get_frame_indices(self, times: np.ndarray) -> np.ndarray:
        """Return the index of the frame that is displayed at each of `times`."""
        return (np.searchsorted(self.times, times + TIMESTAMP_TOLERANCE_SECONDS, side="right") - 1).clip(min=0)

    @cached_property
    def _first_frame_info(self) -> tuple[int, tuple[int, int]]:
        """The index and size of the first decodable frame."""
        with VideoFile(self.path) as file:
            frame = next(iter(file))
            return frame.number, frame.size

    @property
    def size(self) -> tuple[int, int]:
        """The width and height after rotation."""
        return self._first_frame_info[1]

    @cached_property
    def decodable_frame_indices(self) -> np.ndarray:
        """The indices of the frames that decode to an image, for tools that count only those frames."""
        with VideoFile(self.path) as file:
            if file.has_repeat_packets():
                return np.array([frame.number for frame in file])
        return np.arange(self._first_frame_info[0], len(self.times))  # a file can start between keyframes


@lru_cache(maxsize=4096)
def _probe_video_cached(path: Path, file_signature: object) -> VideoInfo:
    with VideoFile(path) as file:
        info = VideoInfo(path, file.fps, file.read_frame_times())
    if not len(info.times):
        raise MMEdgeError(f"{path} contains no frames.")
    return info


def probe_video(path: Path) -> VideoInfo:
    """Return the metadata of `path`. This reads the whole file, once per process unless the file changes."""
    return _probe_video_cached(path, get_file_signature(path))


def compute_fingerprint(path: Path) -> str:
    """Return a string that is equal for copies of a file. A directory of frames is identified by its path."""
    if path.is_dir():
        return str(path.resolve())
    with path.open("rb") as file:
        return f"{path.stat().st_size} {hashlib.sha256(file.read(_FINGERPRINT_BYTES)).hexdigest()}"
