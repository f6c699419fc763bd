import gc
import multiprocessing

import pytest
from commands import capture_cli_error
from video_files import decode_frame_number, write_numbered_video

from mmedge.datasets.frame_pool import FramePool
from mmedge.utils.errors import MMEdgeError
from mmedge.video.random_access import VideoFileSource
from mmedge.video.reader import VideoFile


def test_forked_process_reads_a_source_that_its_parent_has_read(tmp_path):
    source = VideoFileSource(write_numbered_video(tmp_path / "a.mp4", 30))

    def read_and_collect_garbage():
        assert decode_frame_number(source.read_images_at([0.51])[0]) == 15
        gc.collect()

    # Leave a decoder in an unreachable reference cycle, which the child must not free.
    garbage = [VideoFile(source.path)]
    garbage += [garbage, next(iter(garbage[0])), source.read_images_at([0.1])]
    garbage[2].to_rgb()
    del garbage
    child = multiprocessing.get_context("fork").Process(target=read_and_collect_garbage, daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0


def test_every_reader_rejects_a_file_without_decodable_frames(tmp_path):
    path = write_numbered_video(tmp_path / "a.mp4", 3)
    content = path.read_bytes()
    start, end = content.index(b"mdat") + 4, content.index(b"moov") - 4
    path.write_bytes(content[:start] + b"\xff" * (end - start) + content[end:])
    for source in (VideoFileSource(path), FramePool(gigabytes=1).wrap_source(VideoFileSource(path))):
        with pytest.raises(MMEdgeError, match=r"No frame of .*a\.mp4 could be decoded"):
            source.read_images_at([0])
    backend_options = "--backend", "onnxruntime", "--precision", "fp32"  # skips the timing of all back ends
    assert "could be decoded" in capture_cli_error("run", path, "--jsonl", tmp_path / "a.jsonl", *backend_options)
    assert "could be decoded" in capture_cli_error("bench", "--video", path)
    assert list(tmp_path.iterdir()) == [path]
