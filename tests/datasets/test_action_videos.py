"""The dataset of videos with one action label each."""

import pytest
from training_datasets import write_class_directories

from mmedge.datasets.action_videos import ActionVideoDataset
from mmedge.utils.errors import MMEdgeError


@pytest.fixture(scope="module")
def video_directory(tmp_path_factory):
    return write_class_directories(tmp_path_factory.mktemp("class_directories")) / "videos"


@pytest.mark.parametrize(
    ("split_list", "expected_message"),
    [
        ("c.mp4 0", "not of the form ACTION/VIDEO"),
        ("Wave/c.mp4 0\nWave/a b.mp4 1", "do not match the directories"),
        ("Wave/missing.mp4", "missing.mp4"),
        ("\n", "lists no videos"),
    ],
)
def test_dataset_rejects_invalid_split_list(video_directory, split_list, expected_message, tmp_path):
    (tmp_path / "videos").symlink_to(video_directory)
    (tmp_path / "train.txt").write_text(split_list)
    with pytest.raises(MMEdgeError, match=expected_message):
        ActionVideoDataset(data_root=str(tmp_path), split="train")
