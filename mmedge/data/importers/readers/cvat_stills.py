"""Mapping of still images that were extracted from a video to the frames of that video."""

from pathlib import Path

import numpy as np

from mmedge.utils.errors import MMEdgeError
from mmedge.video.probe import VideoInfo

_AVA_FPS = 30  # AVA-style datasets extract frames at this rate, and label one per second


def infer_extraction_rate(still_indices: np.ndarray, video: VideoInfo, label_path: Path) -> float:
    """Return the rate of the stills with the sorted, 0-based `still_indices` if it is evidently that of `video`."""
    has_every_frame = len(still_indices) > 1 and still_indices[-1] + 1 == len(video.times)
    steps = np.diff(still_indices)
    has_ava_numbering = len(steps) and abs(video.fps - _AVA_FPS) < 1e-3 and not (steps % _AVA_FPS).any()
    if has_every_frame or has_ava_numbering:
        return video.fps
    raise MMEdgeError(
        f"{label_path} labels still images that were extracted from {video.path.name}. Pass the extraction rate: "
        f"--fps 1 if consecutive images are a second apart, --fps {video.fps:.6g} if they are numbered as the frames "
        f"of the video, or --fps {_AVA_FPS} as for AVA."
    )


def map_stills_to_frames(still_indices: np.ndarray, rate: float, video: VideoInfo, label_path: Path) -> np.ndarray:
    """Return the frame index in `video` for each of the 0-based `still_indices`, at `rate` stills per second."""
    times = still_indices / rate
    if times.max(initial=0) >= video.duration:
        raise MMEdgeError(
            f"{label_path}: at {rate:g} images per second, an image at {times.max():.1f} seconds is past the end of "
            f"{video.path.name}, whose duration is {video.duration:.1f} seconds."
        )
    return video.get_frame_indices(times + 0.5 / video.fps - 2e-3)  # extraction selects the nearest frame
