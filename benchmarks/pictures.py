"""Decoding of videos into lists of RGB images, for the benchmarks and the tests."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmedge.video.reader import VideoFile
from mmedge.video.resize import resize_image

DEMO_CLIP = Path(__file__).parents[1] / "demo" / "walkers.mp4"


def read_video_frames(path: Path, frame_count: int | None = None) -> list[np.ndarray]:
    """Return the first `frame_count` frames of the video at `path`, or all of them, as (H, W, 3) uint8 arrays."""
    with VideoFile(path) as video:
        return [frame.to_rgb() for frame in itertools.islice(video, frame_count)]


def read_demo_frames(size: Sequence[int], frame_count: int | None = None) -> list[np.ndarray]:
    """Return the first `frame_count` frames of the demo clip, or all of them, resized to `size` (width, height)."""
    return [resize_image(image, (size[0], size[1])) for image in read_video_frames(DEMO_CLIP, frame_count)]
