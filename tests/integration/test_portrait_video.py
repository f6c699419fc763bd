"""Training, testing and export prepare a portrait video as the runtime does."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from commands import REPO
from mmaction.apis import init_recognizer
from mmaction.registry import DATASETS
from mmengine.dataset import pseudo_collate
from video_files import write_video

from mmedge.core.detections import SelectionConfig
from mmedge.datasets.transforms.clip import JitterEdges, PackClip, StretchClip
from mmedge.datasets.transforms.loading import LoadClip
from mmedge.datasets.transforms.mosaic import MosaicClip
from mmedge.deploy.clip_format import ClipFormat
from mmedge.deploy.configs import read_config

INPUT_SIZE = (128, 96)


def build_dataset(root, pipeline, sample_aspect_ratio=None, **options):
    """Return a dataset of one grey 48x96 video with a white, labelled box."""
    images = np.full((2, 96, 48, 3), 128, np.uint8)
    images[:, 20:70, 4:24] = 255
    write_video(root / "videos/a.mp4", images, options=dict(crf="0"), sample_aspect_ratio=sample_aspect_ratio)
    (root / "boxes.csv").write_text("video,frame,x1,y1,x2,y2,action,person\na.mp4,0,4,20,24,70,walk,0\n")
    (root / "train.txt").write_text("a.mp4\n")
    pipeline = [LoadClip(clip_len=1, fps=30, every_frame=True), *pipeline]
    return DATASETS.build(
        dict(type="ActionBoxDataset", data_root=str(root), split="train", pipeline=pipeline, **options)
    )


@pytest.mark.parametrize("frame_pool", [None, dict(gigabytes=1, size=(48, 36))], ids=["direct", "pooled"])
@pytest.mark.parametrize(
    ("sample_aspect_ratio", "expected_box"), [(None, [44, 20, 64, 70]), (Fraction(2), [32 / 3, 20, 64, 70])]
)
def test_stretch_clip_matches_the_input_of_export(sample_aspect_ratio, expected_box, frame_pool, tmp_path):
    results = build_dataset(tmp_path, [StretchClip(size=INPUT_SIZE)], sample_aspect_ratio, frame_pool=frame_pool)[0]
    expected_images, metainfo = ClipFormat(1, 30, INPUT_SIZE).read_frames(tmp_path / "videos/a.mp4", 1)
    assert np.abs(np.subtract(results["imgs"], expected_images, dtype=int)).mean() <= (2 if frame_pool else 0)
    assert results["content_fraction"] == metainfo["content_fraction"]
    np.testing.assert_allclose(results["gt_bboxes"], [expected_box], atol=1e-3)


def test_stretch_clip_does_not_pad_a_portrait_crop_of_a_landscape_video():
    results = dict(imgs=[np.full((60, 40, 3), 255, np.uint8)], img_shape=(60, 40), ori_shape=(60, 80))
    assert StretchClip(size=INPUT_SIZE)(dict(results, gt_bboxes=np.zeros((0, 4))))["imgs"][0].min() == 255


@pytest.mark.parametrize(
    "pipeline",
    [
        [JitterEdges(), StretchClip(size=INPUT_SIZE)],
        [MosaicClip(size=INPUT_SIZE, chance=0, zoom=(1, 1), stretch=(1, 1))],
    ],
    ids=["jitter", "mosaic"],
)
def test_augmentation_keeps_the_bars_and_the_proportions(pipeline, tmp_path):
    dataset = build_dataset(tmp_path, [*pipeline, PackClip()], frame_pool=dict(gigabytes=1, size=(48, 36)))
    for seed in range(10):
        np.random.seed(seed)
        sample = dataset[0]
        image = sample["inputs"][0, 0].numpy()
        left, top, right, bottom = sample["data_samples"].gt_instances.bboxes[0].round().int().tolist()
        assert image[top:bottom, left:right].mean() > 230 and right - left < 0.7 * (bottom - top)
        assert not image[10:-10, 12:28].any() and not image[10:-10, -28:-12].any()


@pytest.mark.parametrize("name", ["frame_cache", "yowo_stream", "yowov2"])
@torch.no_grad()
def test_test_step_scores_a_portrait_video_as_its_padded_copy(name, tmp_path):
    directory = REPO / "tests/formats/v1" / name
    config = read_config(directory / "config.py")
    model = init_recognizer(config, str(directory / "checkpoint.pth"), "cpu")
    model.selection = SelectionConfig(min_score=0)
    results = build_dataset(tmp_path, [])[0]
    results["imgs"] *= ClipFormat.from_config(config).length
    offset = np.float32([72, 0] * 2)
    padded_results = dict(
        results,
        imgs=[np.pad(image, ((0, 0), (72, 72), (0, 0))) for image in results["imgs"]],
        img_shape=(96, 192),
        ori_shape=(96, 192),
        source_aspect_ratio=2,
        person_boxes=results["gt_bboxes"] + offset,
    )
    samples = [PackClip()(StretchClip(size=(192, 96))(item)) for item in (results, padded_results)]
    actual, expected = (model.test_step(pseudo_collate([sample]))[0].pred_instances for sample in samples)
    expected_boxes = (expected.bboxes.numpy() - offset).clip(0, [48, 96] * 2)
    is_visible = expected_boxes[:, 2] > expected_boxes[:, 0]
    assert is_visible.any()
    np.testing.assert_allclose(actual.bboxes, expected_boxes[is_visible], atol=1e-3)
    np.testing.assert_allclose(actual.scores, expected.scores[is_visible], rtol=1e-6)
