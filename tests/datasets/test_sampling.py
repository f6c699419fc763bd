"""The selection of samples for training and validation."""

from collections import Counter

import numpy as np
import pytest
from video_files import decode_frame_number, make_numbered_image, write_video

from mmedge.datasets.action_boxes import ActionBoxDataset
from mmedge.datasets.transforms.loading import LoadClip
from mmedge.utils.errors import MMEdgeError
from mmedge.video.reader import VideoFile


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    """A 25-second video at 10 fps: 2 seconds of "fall", 8 seconds of "walk", and 15 idle seconds."""
    root = tmp_path_factory.mktemp("sampling")
    images = [make_numbered_image(index, (128, 96)) for index in range(250)]
    write_video(root / "a.mp4", images, fps=10, options=dict(g="20"))
    rows = ["video,frame,x1,y1,x2,y2,action,person"]
    rows += [f"a.mp4,{index},{index // 5},8,100,90,{'fall' if index < 20 else 'walk'}," for index in range(100)]
    rows += [f"a.mp4,{index},,,,,," for index in range(100, 250)]
    (root / "boxes.csv").write_text("\n".join(rows))
    (root / "train.txt").write_text("a.mp4")
    return root


def build_dataset(root, **options):
    np.random.seed(0)
    return ActionBoxDataset(data_root=str(root), split="train", pipeline=[LoadClip(clip_len=3, fps=10)], **options)


def test_frame_pool_limits_decoding_and_substituted_samples_keep_their_labels(data_root, monkeypatch):
    decoded_count = 0
    decode_frames = VideoFile._decode_frames

    def count_decoded_frames(video, packets):
        nonlocal decoded_count
        for frame in decode_frames(video, packets):
            decoded_count += 1
            yield frame

    monkeypatch.setattr(VideoFile, "_decode_frames", count_decoded_frames)
    frames_per_clip, sample_count = 0.25, 1500
    frame_pool = dict(gigabytes=1e-3, size=(64, 48), megapixels_per_clip=frames_per_clip * 128 * 96 / 1e6)
    dataset = build_dataset(data_root, frame_pool=frame_pool)
    sampled_frames = set()
    for index in np.random.randint(len(dataset), size=sample_count):
        sample = dataset[index]
        frame_index = sample["frame"]
        sampled_frames.add(frame_index)
        assert sample["imgs"][-1].shape == (48, 64, 3) and decode_frame_number(sample["imgs"][-1]) == frame_index
        assert sample["gt_bboxes"].tolist() == ([[frame_index // 5 / 2, 4, 50, 45]] if frame_index < 100 else [])
    assert decoded_count < frames_per_clip * sample_count + 200
    assert len(sampled_frames) > 150


def test_balanced_sampling_oversamples_rare_action_and_limits_idle_frames(data_root):
    dataset = build_dataset(data_root, balanced=True, frame_pool=dict(gigabytes=1))
    counts = Counter(np.searchsorted([20, 100], dataset[0]["frame"], side="right") for _ in range(2000))
    np.testing.assert_allclose([counts[index] / 2000 for index in range(3)], [0.25, 0.5, 0.25], atol=0.04)
    with pytest.raises(MMEdgeError, match="only training"):
        build_dataset(data_root, balanced=True, test_mode=True)


def test_most_seconds_keeps_every_action_and_idle_frames(data_root):
    dataset = build_dataset(data_root, most_seconds=8, test_mode=True)
    labels = [dataset.get_data_info(index)["gt_labels"] for index in range(len(dataset))]
    assert len(dataset) <= 120
    assert np.concatenate(labels).any(axis=0).all()
    assert not all(map(len, labels))
