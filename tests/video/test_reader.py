import gc
import weakref

import numpy as np
import pytest
from video_files import (
    decode_frame_number,
    make_numbered_image,
    write_numbered_video,
    write_video,
    write_video_without_first_keyframe,
)

from mmedge.video.random_access import VideoFileSource
from mmedge.video.reader import VideoFile


def read_frames(path, **options):
    """Return each frame's number, its time, and the number that its image encodes."""
    with VideoFile(path, **options) as video:
        return [(frame.number, round(frame.time, 2), decode_frame_number(frame.to_rgb())) for frame in video]


@pytest.mark.parametrize(
    ("filename", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.webm", "libvpx"),
    ],
)
def test_seeking_matches_sequential_decoding(filename, codec, tmp_path):
    path = write_numbered_video(tmp_path / filename, 200, fps=25, codec=codec, options={"g": "70", "sc_threshold": "0"})
    assert read_frames(path) == [(index, round(index / 25, 2), index) for index in range(200)]
    with VideoFile(path) as video:
        times = video.read_frame_times()
    for index in np.random.default_rng(0).integers(200, size=25):
        assert decode_frame_number(VideoFileSource(path).read_images_at([times[index] + 1e-3])[0]) == index


def test_timestamps_override_the_header_frame_rate(tmp_path):
    path = write_numbered_video(tmp_path / "a.mkv", 4, fps=10, timestamps=[0, 1, 5, 20])
    assert read_frames(path) == [(0, 0, 0), (1, 0.1, 1), (2, 0.5, 2), (3, 2, 3)]


def test_fps_argument_sets_frame_times_without_timestamps(tmp_path):
    assert read_frames(write_numbered_video(tmp_path / "a.h264", 3), fps=5) == [(0, 0, 0), (1, 0.2, 1), (2, 0.4, 2)]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_applies_to_sequential_and_random_access(degrees, tmp_path):
    image = np.rot90(make_numbered_image(11), -degrees // 90)
    path = write_video(tmp_path / "a.mp4", [image] * 2, rotation=degrees)
    assert read_frames(path)[0][2] == decode_frame_number(VideoFileSource(path).read_images_at([0])[0]) == 11


def test_corrupt_packet_is_counted_and_does_not_shift_frame_numbers(tmp_path):
    path = write_numbered_video(tmp_path / "a.mp4", 60, options={"g": "10", "bf": "0", "sc_threshold": "0"})
    with VideoFile(path) as video:
        offset = list(video._read_packets())[15].pos
    content = bytearray(path.read_bytes())
    content[offset : offset + 8] = b"\xff" * 8
    path.write_bytes(content)
    with VideoFile(path) as video:
        encoded_numbers = {frame.number: decode_frame_number(frame.to_rgb()) for frame in video}
    assert video.corrupt_packet_count == 1 and 15 not in encoded_numbers
    assert all(encoded_numbers[number] == number for number in range(20, 60))


def test_truncated_file_yields_its_remaining_frames(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8)
    path = write_video(tmp_path / "a.ts", noise, options=dict(bf="0"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with VideoFile(path) as video:
        numbers = [frame.number for frame in video]
    assert 10 < len(numbers) < 30 and numbers == list(range(len(numbers))) and video.corrupt_packet_count == 1


def test_frames_before_the_first_keyframe_count_as_corrupt(tmp_path):
    with VideoFile(write_video_without_first_keyframe(tmp_path)) as video:
        frames = list(video)
    assert [decode_frame_number(frame.to_rgb()) for frame in frames] == list(range(10, 30))
    assert video.corrupt_packet_count == frames[0].number > 0


@pytest.mark.parametrize("filename", ["a.mp4", "a.ts"])
def test_abandoned_file_is_freed_without_garbage_collection(filename, tmp_path):
    video = VideoFile(write_numbered_video(tmp_path / filename, 60))
    reference = weakref.ref(video)
    gc.disable()
    try:
        next(video.read_frames_from(1))
        del video
        assert reference() is None
    finally:
        gc.enable()


def test_non_utf8_metadata_does_not_prevent_decoding(tmp_path):
    content = write_numbered_video(tmp_path / "a.avi", 3, codec="mpeg4").read_bytes()
    assert b"ISFT" in content and b"Lavf" in content  # the encoder tag
    (tmp_path / "a.avi").write_bytes(content.replace(b"Lavf", "监控".encode("gbk")))
    assert [index for index, _, _ in read_frames(tmp_path / "a.avi")] == [0, 1, 2]
