import av
import numpy as np
import pytest
from video_files import make_numbered_image, write_video

from mmedge.video.reader import VideoFile
from mmedge.video.writer import save_video

NOISE = np.random.default_rng(0).integers(0, 256, (75, 48, 64, 3), np.uint8)


def read_video(path):
    """Return the seconds that were decoded, and the missing seconds."""
    with VideoFile(path) as video:
        return sum(1 for _ in video) / 25, video.missing_seconds


@pytest.mark.parametrize(
    ("filename", "codec"),
    [("a.mkv", "libx264"), ("a.avi", "mpeg4"), ("a.flv", "libx264"), ("a.mp4", None)],
)
def test_missing_seconds_is_the_truncated_duration(filename, codec, tmp_path):
    path = tmp_path / filename
    if codec:
        write_video(path, NOISE, fps=25, codec=codec)
    else:
        save_video(path, NOISE, 25)  # writes the index first, so that the truncated file can be opened
    assert read_video(path) == (3, 0)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    decoded_seconds, missing_seconds = read_video(path)
    assert decoded_seconds < 2
    assert missing_seconds == pytest.approx(3 - decoded_seconds, abs=0.2)


@pytest.mark.parametrize("filename", ["a.mkv", "a.mov"])
def test_longer_audio_is_not_missing_video(filename, tmp_path):
    with av.open(str(tmp_path / filename), "w") as container:
        video, audio = container.add_stream("libx264", 25), container.add_stream("pcm_s16le", 8000, layout="mono")
        video.codec_context.width, video.codec_context.height = 64, 48
        for index in range(25):
            container.mux(video.encode(av.VideoFrame.from_ndarray(make_numbered_image(index), "rgb24")))
        container.mux(video.encode())
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 24_000), np.int16), layout="mono")
        samples.sample_rate, samples.pts = 8000, 0
        container.mux(audio.encode(samples))
    assert read_video(tmp_path / filename) == (1, 0)
