import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mmaction.registry import DATASETS
from video_files import write_video

from mmedge.data.annotations.schema import UNKNOWN_LABEL
from mmedge.datasets.transforms.loading import LoadClip
from mmedge.datasets.transforms.mosaic import MosaicClip
from mmedge.utils.errors import MMEdgeError

SEEDS = st.integers(0, 2**31)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Two black videos with a red, labelled box that moves right. The second also has a green box with no action."""
    root = tmp_path_factory.mktemp("mosaic")
    rows = ["video,frame,x1,y1,x2,y2,action,person"]
    for video in ("a.mp4", "b.mp4"):
        images = np.zeros((12, 96, 128, 3), np.uint8)
        for frame, image in enumerate(images):
            image[20:60, 10 + 2 * frame : 40 + 2 * frame, 0] = 255
            rows.append(f"{video},{frame},{10 + 2 * frame},20,{40 + 2 * frame},60,walk,0")
            if video == "b.mp4":
                image[30:70, 90:120, 1] = 255
                rows.append(f"{video},{frame},90,30,120,70,,")
        write_video(root / "videos" / video, images, options=dict(crf="0"))
    (root / "boxes.csv").write_text("\n".join(rows))
    (root / "train.txt").write_text("a.mp4\nb.mp4\n")
    loader = LoadClip(clip_len=2, fps=30, lead_in=1, every_frame=True)
    frame_pool = dict(gigabytes=1, size=(96, 80))
    options = dict(split="train", pipeline=[loader], unknown_actions=True, frame_pool=frame_pool)
    return DATASETS.build(dict(type="ActionBoxDataset", data_root=str(root), **options))


@given(SEEDS, st.integers(0, 23), st.sampled_from([0, 1]))
def test_mosaic_keeps_boxes_aligned_with_pixels(dataset, seed, index, chance):
    np.random.seed(seed)
    mosaic = MosaicClip(size=(256, 192), chance=chance, empty_chance=0.2)(dataset[index])
    assert mosaic["key_index"] in mosaic["labelled"] and np.shape(mosaic["imgs"]) == (3, 192, 256, 3)
    for box, labels, frame in zip(mosaic["gt_bboxes"], mosaic["gt_labels"], mosaic["gt_frames"], strict=True):
        left, top, right, bottom = box.round().astype(int)
        red, green, _ = mosaic["imgs"][frame][top:bottom, left:right].mean(axis=(0, 1))
        assert max(red, green) > 190
        assert labels[0] == UNKNOWN_LABEL if green > red else labels[0] in (1, UNKNOWN_LABEL)


@given(SEEDS)
def test_mosaic_empty_tile_contains_no_person(dataset, seed):
    np.random.seed(seed)
    mosaic = MosaicClip(size=(64, 64), chance=0, empty_chance=1)(dataset[3])
    assert len(mosaic["gt_bboxes"]) == 0 and np.max(mosaic["imgs"]) < 128


def test_mosaic_rejects_sample_without_per_frame_boxes():
    with pytest.raises(MMEdgeError, match="ActionBoxDataset"):
        MosaicClip(size=(64, 64))(dict(imgs=[]))
