"""The transforms that load a key frame's images."""

import pytest
from training_datasets import write_box_dataset
from video_files import decode_frame_number

from mmedge.datasets.action_boxes import ActionBoxDataset
from mmedge.datasets.transforms.loading import LoadClip


@pytest.mark.parametrize(
    ("options", "key_frame", "expected_frames"),
    [
        (dict(), 20, [14, 16, 18, 20]),
        (dict(), 3, [1, 3, 5, 7]),
        (dict(key_index=0), 36, [36, 38, 39, 39]),
        (dict(key_index=2, lead_in=2), 20, [12, 14, 16, 18, 20, 22]),
    ],
)
def test_load_clip_assigns_boxes_to_every_frame(options, key_frame, expected_frames, tmp_path):
    load_clip = LoadClip(clip_len=4, fps=30, intervals=(2,), every_frame=True, **options)
    root = write_box_dataset(tmp_path, range(40))
    results = ActionBoxDataset(data_root=str(root), split="train", pipeline=[load_clip])[key_frame]
    assert [decode_frame_number(image) for image in results["imgs"]] == expected_frames
    assert expected_frames[results["key_index"]] == key_frame
    assert [expected_frames[index] for index in results["gt_frames"]] == results["gt_bboxes"][:, 0].tolist()
    # The repetitions of the last frame have no labels.
    assert len(results["gt_frames"]) == len(expected_frames) - expected_frames.count(39)
