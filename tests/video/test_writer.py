from fractions import Fraction

import av
import pytest
from video_files import make_numbered_image

from mmedge.video.reader import VideoFile
from mmedge.video.writer import open_fragmented_video_writer, open_video_writer

pytestmark = pytest.mark.parametrize("open_writer", [open_video_writer, open_fragmented_video_writer])


def test_sample_aspect_ratio_is_stored(open_writer, tmp_path):
    with open_writer(tmp_path / "a.mp4", 25) as writer:
        writer.write(make_numbered_image(0, (160, 240)), 0, Fraction(2))
    with av.open(str(tmp_path / "a.mp4")) as container:
        assert container.streams.video[0].display_aspect_ratio == Fraction(4, 3)
    with VideoFile(tmp_path / "a.mp4") as video:
        assert next(iter(video)).sample_aspect_ratio == 2


def test_gap_beyond_the_maximum_frame_duration_is_shortened(open_writer, tmp_path):
    with open_writer(tmp_path / "a.mp4", 25) as writer:
        for time in (0, 1, 2e9, 2e9 + 1):
            writer.write(make_numbered_image(0), time)
    with VideoFile(tmp_path / "a.mp4") as video:
        assert [frame.time for frame in video] == pytest.approx([0, 1, 21_601, 21_602])
