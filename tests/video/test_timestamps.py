"""Stray timestamps, clock resets and gaps, through each way of reading a file."""

import numpy as np
import pytest
from video_files import decode_frame_number, shift_timestamps, shift_transport_stream_timestamps, write_numbered_video

from mmedge.video.probe import probe_video
from mmedge.video.random_access import VideoFileSource
from mmedge.video.reader import VideoFile

FPS = 25
FRAME_COUNT = 100
FRAME_INDICES = np.arange(FRAME_COUNT)
pytestmark = pytest.mark.parametrize("b_frame_count", [0, 3])


def write_source(path, b_frame_count, frame_count=FRAME_COUNT, **arguments):
    options = dict(bf=str(b_frame_count), b_strategy="0", g="30", sc_threshold="0")
    return write_numbered_video(path, frame_count, fps=FPS, options=options, **arguments)


def assert_frames_match(path, expected_periods, expected_numbers=FRAME_INDICES, tolerance_periods=0.1):
    with VideoFile(path) as video:
        frames = [(frame.number, frame.time, decode_frame_number(frame.to_rgb())) for frame in video]
    indices, times, numbers = np.transpose(frames)
    assert indices.tolist() == list(range(len(expected_periods)))
    assert numbers.tolist() == expected_numbers.tolist()
    assert (np.diff(times) >= 0).all()
    assert video.missing_seconds == video.corrupt_packet_count == 0
    for actual_times in (times, probe_video(path).times):
        np.testing.assert_allclose(actual_times * FPS, expected_periods, atol=tolerance_periods)
    for index in (len(times) - 1, 92, 35, 5):
        (image,) = VideoFileSource(path).read_images_at([times[index] + 1e-3])
        assert decode_frame_number(image) == expected_numbers[index]


@pytest.mark.parametrize("suffix", [".ts", ".mkv", ".mp4", ".flv"])
@pytest.mark.parametrize(("indices", "seconds"), [([30], 3600), ([61], 3), ([50, 51, 52], 3600), ([99], 3600)])
def test_forward_stray_is_replaced(b_frame_count, suffix, indices, seconds, tmp_path):
    source = write_source(tmp_path / "source.mp4", b_frame_count)
    path = shift_timestamps(source, tmp_path / f"a{suffix}", dict.fromkeys(indices, seconds))
    assert_frames_match(path, FRAME_INDICES)


@pytest.mark.parametrize("seconds", [3600, -3600])
@pytest.mark.parametrize("index", [0, 1, 30, 61, 98, 99])
def test_stray_pts_and_dts_are_replaced_at_any_index(b_frame_count, seconds, index, tmp_path):
    path = shift_transport_stream_timestamps(write_source(tmp_path / "a.ts", b_frame_count), {index: seconds})
    assert_frames_match(path, FRAME_INDICES)


@pytest.mark.parametrize("seconds", [0.4, -0.4])
def test_small_stray_moves_no_frame_by_over_one_period(b_frame_count, seconds, tmp_path):
    path = shift_transport_stream_timestamps(write_source(tmp_path / "a.ts", b_frame_count), {60: seconds})
    assert_frames_match(path, FRAME_INDICES, tolerance_periods=1.1)


@pytest.mark.parametrize("seconds", [-3, -3600])
def test_times_continue_after_a_clock_reset(b_frame_count, seconds, tmp_path):
    shifts = dict.fromkeys(range(60, FRAME_COUNT), seconds)
    path = shift_transport_stream_timestamps(write_source(tmp_path / "a.ts", b_frame_count), shifts)
    assert_frames_match(path, FRAME_INDICES)


def test_times_continue_through_concatenated_files(b_frame_count, tmp_path):
    path = write_source(tmp_path / "a.ts", b_frame_count, frame_count=25)
    path.write_bytes(path.read_bytes() * 4)
    with VideoFile(path) as video:
        np.testing.assert_allclose([frame.time * FPS for frame in video], FRAME_INDICES)
    assert decode_frame_number(VideoFileSource(path).read_images_at([3.1])[0]) == 2


@pytest.mark.parametrize("suffix", [".ts", ".mkv", ".mp4"])
@pytest.mark.parametrize("gap_index", [1, 21, 22, 98, 99])
def test_gap_is_kept(b_frame_count, suffix, gap_index, tmp_path):
    periods = FRAME_INDICES + 600 * FPS * (gap_index <= FRAME_INDICES)
    assert_frames_match(write_source(tmp_path / f"a{suffix}", b_frame_count, timestamps=periods.tolist()), periods)


def test_variable_frame_rate_is_kept(b_frame_count, tmp_path):
    periods = np.cumsum([0, *np.random.default_rng(0).choice([1, 1, 1, 2, 60, 500], FRAME_COUNT - 1)])
    assert_frames_match(write_source(tmp_path / "a.mkv", b_frame_count, timestamps=periods.tolist()), periods)
