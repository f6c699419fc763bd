from fractions import Fraction

import numpy as np
import pytest
from video_files import write_video

from mmedge.video.frame import Frame, ReformatterCache
from mmedge.video.model_input import create_model_input
from mmedge.video.reader import VideoFile


def get_content_columns(frame, input_size):
    """Return the range of the input's columns that the white `frame` fills."""
    image, content_fraction = create_model_input(frame, input_size)
    columns = np.flatnonzero(image.any(axis=(0, 2)))
    assert image.shape == (*input_size[::-1], 3) and image[:, columns].min() > 240
    assert content_fraction == pytest.approx(len(columns) / input_size[0])
    return columns[0], columns[-1] + 1


@pytest.mark.parametrize(
    ("frame_size", "input_size", "expected_columns"),
    [
        ((1080, 1920), (256, 192), (74, 182)),
        ((90, 160), (320, 160), (115, 205)),
        ((90, 120), (224, 224), (49, 175)),
        ((1, 2000), (256, 192), (127, 129)),
        ((90, 160), (192, 256), (0, 192)),
        ((960, 1080), (256, 192), (0, 256)),
        ((100, 100), (256, 192), (0, 256)),
        ((180, 144), (256, 192), (0, 256)),
        ((640, 120), (224, 224), (0, 224)),
    ],
)
def test_only_a_portrait_frame_is_padded(frame_size, input_size, expected_columns):
    frame = Frame.from_rgb(np.full((*frame_size[::-1], 3), 255, np.uint8), ReformatterCache())
    assert get_content_columns(frame, input_size) == expected_columns


@pytest.mark.parametrize(
    ("stored_size", "options", "expected_columns"),
    [
        ((32, 48), dict(sample_aspect_ratio=Fraction(2)), (0, 64)),
        ((64, 48), dict(sample_aspect_ratio=Fraction(1, 2)), (16, 48)),
        ((48, 32), dict(rotation=90), (16, 48)),
    ],
)
def test_the_displayed_aspect_ratio_determines_the_padding(stored_size, options, expected_columns, tmp_path):
    images = [np.full((*stored_size[::-1], 3), 255, np.uint8)]
    with VideoFile(write_video(tmp_path / "a.mp4", images, **options)) as video:
        assert get_content_columns(next(iter(video)), (64, 48)) == expected_columns
