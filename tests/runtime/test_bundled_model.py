"""The trained model that the package includes."""

import numpy as np
import pytest
from commands import CPU_BACKENDS, run_and_read_results, run_cli
from pictures import DEMO_CLIP, read_video_frames
from video_files import write_video

from mmedge.core.boxes import compute_iou
from mmedge.video.resize import resize_image

FP32_OPTIONS = ("--backend", "onnxruntime", "--precision", "fp32")


def detect_people_per_frame(video, output_directory, *options):
    return [result["people"] for result in run_and_read_results(output_directory, video, *options)]


def test_run_defaults_to_the_bundled_model_and_detects_people_in_the_demo_clip(tmp_path):
    frames = detect_people_per_frame(DEMO_CLIP, tmp_path, "--video", tmp_path / "annotated.mp4")
    assert len(frames) == 120 and np.median([len(people) for people in frames]) >= 2
    assert any(person["actions"] for people in frames for person in people)


def test_bundled_model_detects_the_same_people_in_a_16_9_crop(tmp_path):
    images = read_video_frames(DEMO_CLIP, 30)
    cropped_images = [resize_image(image[:216], (1280, 720)) for image in images]
    full_frames = detect_people_per_frame(write_video(tmp_path / "full.mp4", images, fps=10), tmp_path)
    cropped_frames = detect_people_per_frame(write_video(tmp_path / "cropped.mp4", cropped_images, fps=10), tmp_path)
    ious = []
    for people, cropped_people in zip(full_frames, cropped_frames, strict=True):
        cropped_boxes = np.reshape([person["box"] for person in cropped_people], (-1, 4)) * 0.3
        boxes = [np.array(person["box"]) for person in people if person["box"][3] < 216]
        ious += [compute_iou(box, cropped_boxes).max(initial=0) for box in boxes]
    assert len(ious) > 30 and np.mean(np.array(ious) > 0.5) > 0.7


def test_bundled_model_detects_the_same_people_in_a_portrait_video_and_its_padded_copy(tmp_path):
    images = np.stack(read_video_frames(DEMO_CLIP, 20))[:, :, 96:258]
    padded_images = np.pad(images, ((0, 0), (0, 0), (111, 111), (0, 0)))
    video = write_video(tmp_path / "portrait.mp4", images, fps=10, options=dict(crf="0"))
    padded_video = write_video(tmp_path / "padded.mp4", padded_images, fps=10, options=dict(crf="0"))
    frames, padded_frames = (detect_people_per_frame(path, tmp_path, *FP32_OPTIONS) for path in (video, padded_video))
    ious = []
    for people, padded_people in zip(frames, padded_frames, strict=True):
        boxes = np.reshape([person["box"] for person in people], (-1, 4)) + np.array([111, 0] * 2)
        ious += [compute_iou(np.array(person["box"]), boxes).max(initial=0) for person in padded_people]
    assert len(ious) > 15 and np.mean(np.array(ious) > 0.9) > 0.8


def test_bundled_model_detects_each_of_twelve_people(tmp_path):
    tiles = np.stack(read_video_frames(DEMO_CLIP, 13))[8:, 66:210, 196:260]
    video = write_video(tmp_path / "crowd.mp4", np.tile(tiles, (1, 2, 6, 1)), fps=10)
    people = detect_people_per_frame(video, tmp_path, *FP32_OPTIONS)[-1]
    boxes = np.reshape([person["box"] for person in people], (-1, 2, 2))
    tile_positions = (boxes.mean(axis=1) // (64, 144)).tolist()
    assert sorted(tile_positions) == [[column, row] for column in range(6) for row in range(2)]


def test_bundled_model_detects_no_people_in_uniform_or_random_images(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (10, 240, 320, 3), np.uint8)
    images = [*(np.full_like(noise[0], level) for level in (0, 0, 128, 128, 255, 255)), *noise]
    assert not any(detect_people_per_frame(write_video(tmp_path / "empty.mp4", images), tmp_path))


@pytest.mark.parametrize("backend", CPU_BACKENDS)
def test_bundled_model_passes_verification(backend, capsys):
    run_cli("verify", "--backend", backend)
    assert capsys.readouterr().out.startswith("OK")
