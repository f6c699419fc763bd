import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
from commands import CPU_BACKENDS, REPO
from pictures import DEMO_CLIP, read_video_frames
from video_files import write_video

from mmedge.core.boxes import compute_iou
from mmedge.core.detections import SelectionConfig
from mmedge.formats.manifest import Manifest
from mmedge.runtime import MMEdgeError, Model, Site, watch
from mmedge.video.resize import resize_image


def push_frames(stream, frames, times=None):
    """Return the scores of each frame."""
    times = times or [None] * len(frames)
    return [stream.push(frame, time).scores.tolist() for frame, time in zip(frames, times, strict=True)]


def make_frame_times(frame_count, fps):
    return [index / fps for index in range(frame_count)]


@pytest.fixture(scope="module", params=CPU_BACKENDS)
def small_model(request, tmp_path_factory):
    """An untrained 30 fps model with a 64x32 input. Its `min_score` is 0, so every frame has detections."""
    bundle = shutil.copytree(REPO / "tests/formats/v1/yowov2/bundle", tmp_path_factory.mktemp("model") / "bundle")
    Manifest.read(bundle).write(bundle, selection=SelectionConfig(top_k=2, min_score=0))
    return Model.load(bundle, request.param, "fp32")


@pytest.fixture(scope="module", params=CPU_BACKENDS)
def trained_model(request):
    return Model.load(backend=request.param, precision="fp32")


@pytest.fixture(scope="module")
def default_model():
    return Model.load()


@pytest.fixture(scope="module")
def demo_frames():
    return read_video_frames(DEMO_CLIP)


def test_streams_of_one_model_are_independent(small_model, demo_frames):
    videos = demo_frames[:60], demo_frames[60:]
    expected = [push_frames(small_model.stream(), video) for video in videos]
    assert expected[0] != expected[1]
    streams = small_model.stream(), small_model.stream()
    interleaved = [
        [stream.push(frame).scores.tolist() for stream, frame in zip(streams, frames, strict=True)]
        for frames in zip(*videos, strict=True)
    ]
    assert [list(scores) for scores in zip(*interleaved, strict=True)] == expected
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda video: push_frames(small_model.stream(), video), videos)) == expected


def test_push_with_time_steps_at_the_model_frame_rate(small_model, demo_frames):
    frames = demo_frames[:12]
    doubled_frames = [frame for frame in frames for _ in range(2)]
    untimed_scores = push_frames(small_model.stream(), frames)
    assert untimed_scores[0] != untimed_scores[-1]

    scores_at_60_fps = push_frames(small_model.stream(), doubled_frames, make_frame_times(24, 60))
    assert scores_at_60_fps[::2] == scores_at_60_fps[1::2] == untimed_scores

    scores_at_15_fps = push_frames(small_model.stream(), frames, make_frame_times(12, 15))
    assert scores_at_15_fps == push_frames(small_model.stream(), doubled_frames)[::2]

    times_with_gap = [index / 30 + 60 * (index >= 12) for index in range(24)]
    assert push_frames(small_model.stream(), frames * 2, times_with_gap) == untimed_scores * 2


@pytest.mark.parametrize(
    "frame", [np.zeros((8, 8, 3)), np.zeros((8, 8), np.uint8), np.zeros((0, 8, 3), np.uint8), None]
)
def test_push_rejects_an_invalid_frame(small_model, frame):
    with pytest.raises(MMEdgeError, match="uint8 array of shape"):
        small_model.stream().push(frame)


def test_wants_reports_due_frames_and_reset_discards_the_state(small_model, demo_frames):
    frames, times, stream = demo_frames[:6], make_frame_times(6, 30), small_model.stream()
    expected = push_frames(stream, frames, times)
    assert not stream.wants(5.2 / 30) and stream.wants(6 / 30)
    stream.reset()
    assert push_frames(stream, frames, [time + 6 / 30 for time in times]) == expected


@pytest.mark.parametrize("size", [(64, 32), (96, 64), (193, 145), (1281, 721)])
def test_push_accepts_strided_read_only_and_reused_arrays(small_model, demo_frames, size):
    frames = [resize_image(frame, size) for frame in demo_frames[:6]]
    times = make_frame_times(6, 10)
    expected = push_frames(small_model.stream(), frames, times)
    assert all(expected)
    views = [np.ascontiguousarray(frame[..., ::-1])[..., ::-1] for frame in frames]
    assert push_frames(small_model.stream(), views, times) == expected
    stream, buffer = small_model.stream(), np.empty_like(frames[0])
    for frame, time, expected_scores in zip(frames, times, expected, strict=True):
        buffer[:] = frame
        assert stream.push(buffer, time).scores.tolist() == expected_scores


def test_push_scales_boxes_after_a_frame_size_change(trained_model, demo_frames):
    *initial_frames, last_frame = demo_frames[:10]
    stream, reference_stream = trained_model.stream(), trained_model.stream()
    push_frames(stream, initial_frames)
    push_frames(reference_stream, initial_frames)
    actual = stream.push(last_frame.repeat(3, axis=1))
    expected = reference_stream.push(last_frame)
    assert compute_iou(actual.boxes / [3, 1, 3, 1], expected.boxes[0]).max() > 0.9


def test_push_detects_the_same_person_in_an_upscaled_frame(trained_model, demo_frames):
    stream, reference_stream = trained_model.stream(), trained_model.stream()
    height, width, _ = demo_frames[0].shape
    for frame in demo_frames[:10]:
        expected = reference_stream.push(frame)
        actual = stream.push(resize_image(frame, (3 * width, 3 * height)))
    ious = compute_iou(actual.boxes / 3, expected.boxes[0])
    assert ious.max() > 0.9 and actual.scores[ious.argmax()].argmax() == expected.scores[0].argmax()


@pytest.mark.parametrize(("fps", "steps_per_frame"), [(15, 1), (7.5, 2), (10, 3)])
def test_push_skips_steps_that_do_not_affect_the_results(fps, steps_per_frame, default_model, demo_frames):
    frames, repeat_count = demo_frames[:10], round(30 / fps)
    repeated_frames = [frame for frame in frames for _ in range(repeat_count)]
    expected = push_frames(default_model.stream(), repeated_frames)[::repeat_count]
    with patch.object(default_model.executor, "step", wraps=default_model.executor.step) as step:
        assert push_frames(default_model.stream(), frames, make_frame_times(10, fps)) == expected
    assert step.call_count == 1 + 9 * steps_per_frame


def test_watch_at_a_lower_rate_skips_steps_for_each_video_of_a_directory(default_model, demo_frames, tmp_path):
    paths = [write_video(tmp_path / name, demo_frames[:13]) for name in ("b.mp4", "inner/a.MKV")]
    results = []
    with patch.object(default_model.executor, "run", wraps=default_model.executor.run) as run:
        watch(tmp_path, model=default_model, site=Site(rate=5), on_result=results.append)
    expected = [(str(path), index) for path in paths for index in (0, 4, 10)]
    assert [(result["source"], result["frame"]) for result in results] == expected
    assert run.call_count == 6 + 2 * default_model.manifest.warmup_steps
