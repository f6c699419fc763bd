"""Reads each directory layout through ActionBoxDataset and its pipeline."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from commands import SHARED_DIRECTORY, requires_shared_data
from label_files import CSV_DIALECT_TRANSFORMS
from model_builders import load_yowov2_config
from PIL import Image
from video_files import decode_frame_number, make_numbered_image, write_numbered_video

from mmedge.data.layouts import ava, boxes_csv
from mmedge.datasets.action_boxes import ActionBoxDataset
from mmedge.datasets.transforms.loading import LoadClip
from mmedge.utils.errors import MMEdgeError

BOXES_CSV = (
    "video,frame,x1,y1,x2,y2,action,person\na.mp4,1,1.5,2,30,40,walk,0\na.mp4,1,1.5,2,30,40,wave,0\na.mp4,2,,,,,,\n"
)
AVA_LABELS_PATH = ava.LABELS_PATH_TEMPLATE.format(split="train")
AVA_ROWS = "film,0902,0.25,0.25,0.5,0.75,1,0\nfilm,0902,0.25,0.25,0.5,0.75,2,0\nfilm,0904,0.5,0.5,1.0,1.0,2,1\n"


def build_dataset(root, split="train", **options):
    return ActionBoxDataset(data_root=str(root), split=split, pipeline=[LoadClip(clip_len=4, fps=30)], **options)


def get_labels(dataset):
    return [(sample["frame"], sample["gt_bboxes"].tolist(), sample["gt_labels"].tolist()) for sample in dataset]


def get_clip_frame_numbers(dataset):
    return [[decode_frame_number(image) for image in sample["imgs"]] for sample in dataset]


def write_frames(directory, frame_count, pattern="{:05d}.jpg"):
    directory.mkdir(parents=True)
    for number in range(frame_count):
        Image.fromarray(make_numbered_image(number)).save(directory / pattern.format(number + 1))


@pytest.fixture
def csv_root(tmp_path):
    write_numbered_video(tmp_path / "videos/a.mp4", 3)
    (tmp_path / "train.txt").write_text("a.mp4\n")
    (tmp_path / "boxes.csv").write_text(BOXES_CSV)
    return tmp_path


@pytest.fixture
def ava_root(tmp_path):
    write_numbered_video(tmp_path / "videos_15min/film.mp4", 125)
    (tmp_path / "annotations").mkdir()
    (tmp_path / ava.SCORED_LABEL_MAP).write_text("item {\n  name: \"sit\"\n  id: 1\n}\nitem{id:2 name:'talk'}")
    (tmp_path / AVA_LABELS_PATH).write_text(AVA_ROWS)
    return tmp_path


@pytest.mark.parametrize(
    "transform_text", [str, *CSV_DIALECT_TRANSFORMS.values()], ids=["clean", *CSV_DIALECT_TRANSFORMS]
)
def test_boxes_csv_merges_actions_per_person_and_keeps_idle_frames(csv_root, transform_text):
    (csv_root / "boxes.csv").write_text(transform_text(BOXES_CSV), newline="")
    assert get_labels(build_dataset(csv_root)) == [(1, [[1.5, 2, 30, 40]], [[1, 1]]), (2, [], [])]
    assert build_dataset(csv_root).metainfo["classes"] == ["walk", "wave"]


def test_boxes_csv_is_cached_until_modified(csv_root, monkeypatch):
    read_tables = Mock(wraps=boxes_csv.read_tables)
    monkeypatch.setattr(boxes_csv, "read_tables", read_tables)
    assert get_labels(build_dataset(csv_root)) == get_labels(build_dataset(csv_root))
    assert read_tables.call_count == 1
    (csv_root / "boxes.csv").write_text(BOXES_CSV.replace("wave", "run"))
    assert build_dataset(csv_root).metainfo["classes"] == ["run", "walk"]


def test_boxes_csv_merges_action_names_that_normalize_equally(csv_root):
    text = BOXES_CSV.replace("walk", "Caf\u00e9 visit").replace("wave", "cafe\u0301  VISIT")
    (csv_root / "boxes.csv").write_text(text, "utf-8")
    assert build_dataset(csv_root).metainfo["classes"] == ["Caf\u00e9 visit"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.mp4,3,1,1,2,2,walk,0", "line 5: frame 3 is outside a.mp4"),
        ("a.mp4,0,9,1,2,2,walk,0", "line 5: the box .* ends before it starts"),
        ("a.mp4,0,1,x,2,2,walk,0", "line 5: y1 is 'x'"),
        ("a.mp4,0,,,,,walk,0", "line 5: the action 'walk' has no box"),
    ],
)
def test_boxes_csv_error_identifies_invalid_row(csv_root, row, message):
    (csv_root / "boxes.csv").write_text(BOXES_CSV + row)
    with pytest.raises(MMEdgeError, match=message):
        build_dataset(csv_root)


def test_init_rejects_missing_video(csv_root):
    (csv_root / "videos/a.mp4").unlink()
    with pytest.raises(MMEdgeError, match=r"a\.mp4: No such file"):
        build_dataset(csv_root)


def test_clip_ends_at_key_frame_and_is_clamped_to_its_video(csv_root):
    write_numbered_video(csv_root / "videos/b.mp4", 40)
    write_numbered_video(csv_root / "videos/fast.mp4", 40, fps=60)
    (csv_root / "train.txt").write_text("b.mp4\na.mp4\nfast.mp4")
    (csv_root / "boxes.csv").write_text(BOXES_CSV + "b.mp4,39,,,,,,\nb.mp4,0,,,,,,\nfast.mp4,20,,,,,,")
    expected = [[0, 0, 0, 0], [36, 37, 38, 39], [0, 0, 0, 1], [0, 0, 1, 2], [14, 16, 18, 20]]
    assert get_clip_frame_numbers(build_dataset(csv_root)) == expected


@pytest.mark.parametrize(
    "transform_text",
    [
        str,
        *CSV_DIALECT_TRANSFORMS.values(),
        lambda text: "video_id,timestamp,x1,y1,x2,y2,action_id,person_id\n" + text,
        lambda text: "\n".join(line.rpartition(",")[0] for line in text.splitlines()),
    ],
    ids=["clean", *CSV_DIALECT_TRANSFORMS, "header", "seven columns"],
)
def test_ava_layout_converts_rows_to_pixel_boxes_and_multi_hot_labels(ava_root, transform_text):
    (ava_root / AVA_LABELS_PATH).write_text(transform_text(AVA_ROWS), newline="")
    expected = [(902, [[16, 12, 32, 36]], [[1, 1]]), (903, [], []), (904, [[32, 24, 64, 48]], [[0, 1]])]
    assert get_labels(build_dataset(ava_root)) == expected


def test_ava_layout_applies_exclusions_to_videos_and_raw_frames(ava_root):
    (ava_root / ava.EXCLUSIONS_PATH_TEMPLATE.format(split="train")).write_text("film,0903\n")
    expected = [[56, 57, 58, 59], [116, 117, 118, 119]]
    assert get_clip_frame_numbers(build_dataset(ava_root)) == expected
    write_frames(ava_root / "rawframes/film", 125, "img_{:05d}.jpg")
    (ava_root / "videos_15min/film.mp4").unlink()
    assert get_clip_frame_numbers(build_dataset(ava_root)) == expected


@pytest.mark.parametrize("action", [0, 3])
def test_ava_layout_rejects_action_id_outside_label_map(ava_root, action):
    (ava_root / AVA_LABELS_PATH).write_text(f"{AVA_ROWS}film,0903,0,0,1,1,{action},0")
    with pytest.raises(MMEdgeError, match=f"line 4: action {action} is not between 1 and 2"):
        build_dataset(ava_root)


def test_pickle_and_yowo_layouts_load_same_samples(tmp_path):
    for layout in ("pickle", "yowo"):
        write_frames(tmp_path / layout / "rgb-images/Walk/v1", 4)
    tube = np.array([[2, 1, 2, 30, 40], [3, 2, 2, 31, 40]], np.float32)
    ground_truth = dict(
        labels=["Run", "Walk"], gttubes={"Walk/v1": {1: [tube]}}, nframes={"Walk/v1": 4}, train_videos=[["Walk/v1"]]
    )
    (tmp_path / "pickle/UCF101v2-GT.pkl").write_bytes(pickle.dumps(ground_truth, protocol=2))
    for directory in ("Run", "Walk/v1"):
        (tmp_path / "yowo/labels" / directory).mkdir(parents=True)
    label_paths = [f"labels/Walk/v1/{int(row[0]):05d}.txt" for row in tube]
    for name, row in zip(label_paths, tube, strict=True):
        (tmp_path / "yowo" / name).write_text(f"2 {' '.join(map(str, row[1:]))}\n")
    (tmp_path / "yowo/trainlist.txt").write_text("\n".join(label_paths))

    expected = [(0, [], []), (1, [[1, 2, 30, 40]], [[0, 1]]), (2, [[2, 2, 31, 40]], [[0, 1]]), (3, [], [])]
    for layout in ("pickle", "yowo"):
        assert get_labels(build_dataset(tmp_path / layout)) == expected
        assert get_clip_frame_numbers(build_dataset(tmp_path / layout, idle_frames=False)) == [
            [0, 0, 0, 1],
            [0, 0, 1, 2],
        ]
        (tmp_path / layout / "rgb-images/Walk/v1/00002.jpg").unlink()
        with pytest.raises(MMEdgeError, match=r"00002\.jpg is missing"):
            build_dataset(tmp_path / layout)


@requires_shared_data
def test_config_classes_match_jhmdb_and_ava_label_maps():
    classes = load_yowov2_config("nano_jhmdb").test_dataloader.dataset.metainfo.classes
    dataset = build_dataset(SHARED_DIRECTORY / "data/jhmdb", "test")
    assert dataset.metainfo["classes"] == classes
    assert len({dataset.get_data_info(index)["video_id"] for index in range(len(dataset))}) == 268

    classes = load_yowov2_config("nano_ava").test_dataloader.dataset.metainfo.classes
    label_maps = sorted(map(ava.read_label_map, (SHARED_DIRECTORY / "data/ava").glob("*.pbtxt")), key=len)
    assert list(map(len, label_maps)) == [60, 80]
    assert all(classes[action_id - 1] == name for label_map in label_maps for action_id, name in label_map.items())
