import subprocess
from fractions import Fraction

import numpy as np
import pytest
from commands import require_executables
from loopback import find_executable
from pictures import read_demo_frames
from PIL import Image
from video_files import write_video

from mmedge.video.probe import probe_video
from mmedge.video.random_access import VideoFileSource
from mmedge.video.reader import VideoFile
from mmedge.video.resize import resize_image


def test_to_resized_rgb_of_a_large_frame_approximates_resize_image(tmp_path):
    large_image = np.rot90(read_demo_frames((1280, 720), 1)[0], -1)
    with VideoFile(write_video(tmp_path / "a.mp4", [large_image], rotation=90)) as video:
        frame = next(iter(video))
    actual = frame.to_resized_rgb((256, 192))
    expected = resize_image(frame.to_rgb(), (256, 192))
    assert np.abs(actual.astype(int) - expected).mean() < 3


def read_first_frame(path):
    with VideoFile(path) as video:
        return next(iter(video))


def make_gradient_image(width=96, height=64):
    """Return an image whose red increases to the right and whose green increases downward."""
    red, green = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    return np.dstack([red, green, np.full_like(red, 128)]).astype(np.uint8)


def assert_images_match(actual, expected):
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(int) - expected).mean() < 4


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_with_view_rotates_clockwise_and_then_crops(rotation, is_mirrored, tmp_path):
    images = [make_gradient_image()]
    path = write_video(tmp_path / "a.mp4", images, rotation=90, is_mirrored=is_mirrored, sample_aspect_ratio=2)
    frame = read_first_frame(path)
    rotated = np.rot90(frame.to_rgb(), -rotation // 90)
    height, width, _ = rotated.shape
    expected = rotated[height // 2 :, width // 4 : 3 * width // 4]
    view = frame.with_view(rotation, (0.25, 0.5, 0.75, 1))
    assert view.size == expected.shape[1::-1]
    assert np.array_equal(view.to_rgb(), expected)
    assert_images_match(view.to_downscaled_rgb((16, 16)), resize_image(expected, (16, 16)))
    assert view.sample_aspect_ratio == (2 if rotation % 180 else Fraction(1, 2))
    assert frame.with_view(0, None) is frame


@require_executables("ffmpeg")
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_every_orientation_matches_ffmpeg(rotation, is_mirrored, tmp_path):
    path = write_video(tmp_path / "a.mp4", [make_gradient_image()], rotation=rotation, is_mirrored=is_mirrored)
    subprocess.run([find_executable("ffmpeg"), "-nostdin", "-v", "error", "-i", path, tmp_path / "a.png"], check=True)
    expected = np.asarray(Image.open(tmp_path / "a.png"))
    frame = read_first_frame(path)
    assert frame.size == probe_video(path).size == expected.shape[1::-1]
    assert_images_match(frame.to_rgb(), expected)
    assert_images_match(frame.to_downscaled_rgb((32, 32)), resize_image(expected, (32, 32)))
    assert_images_match(VideoFileSource(path).read_images_at([0])[0], expected)


def test_crop_below_one_pixel_yields_one_pixel(tmp_path):
    frame = read_first_frame(write_video(tmp_path / "a.mp4", [make_gradient_image()]))
    view = frame.with_view(0, (0.9999, 0, 1, 0.0001))
    assert view.to_rgb().shape == view.to_downscaled_rgb((8, 8)).shape == (1, 1, 3)
