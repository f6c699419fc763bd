import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from video_files import decode_frame_number, make_numbered_image, write_numbered_video, write_video

from mmedge.datasets.frame_pool import FramePool
from mmedge.video.random_access import VideoFileSource

SORTED_TIMES = st.lists(st.floats(-0.5, 9), min_size=2, max_size=4).map(sorted)


@pytest.fixture(scope="module")
def variable_rate_source(tmp_path_factory):
    timestamps = [0, 1, 2, 5, 6, 9, 10, 11, 40, 41, *range(50, 80)]
    path = tmp_path_factory.mktemp("pool") / "a.mp4"
    return VideoFileSource(write_numbered_video(path, 40, fps=10, timestamps=timestamps, options=dict(g="7")))


def read_frame_numbers(source, times):
    return [decode_frame_number(image) for image in source.read_images_at(times)]


@given(st.lists(SORTED_TIMES, min_size=1, max_size=4), st.sampled_from([0, 5e-5, 1]))
def test_pool_returns_same_frames_as_source_at_any_capacity(variable_rate_source, requests, gigabytes):
    pooled_source = FramePool(gigabytes=gigabytes).wrap_source(variable_rate_source)
    for times in requests:
        assert read_frame_numbers(pooled_source, times) == read_frame_numbers(variable_rate_source, times)


def test_pool_applies_rotation_metadata(tmp_path):
    source = VideoFileSource(write_video(tmp_path / "a.mp4", [make_numbered_image(5, (128, 96))] * 2, rotation=90))
    pooled_source = FramePool(gigabytes=1, size=(48, 64)).wrap_source(source)
    assert pooled_source.get_source_size(0) == (96, 128)
    expected = source.read_images_at([0])[0][::2, ::2].astype(int)
    assert np.abs(pooled_source.read_images_at([0])[0] - expected).mean() < 8


def test_pool_preserves_colours_of_full_range_bt709_video(tmp_path):
    images = [np.full((96, 128, 3), (200, 60, 30), np.uint8)]
    options = {"x264-params": "colormatrix=bt709:range=pc"}
    source = VideoFileSource(write_video(tmp_path / "a.mp4", images, options=options))
    (pooled_image,) = FramePool(gigabytes=1, size=(32, 24)).wrap_source(source).read_images_at([0])
    (source_image,) = source.read_images_at([0])
    np.testing.assert_allclose(pooled_image[12, 16], source_image[48, 64], atol=2)
