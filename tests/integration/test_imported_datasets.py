"""Imported and checked datasets, as MMEngine's configs, datasets and runner use them."""

import io
import json
import shutil
import struct

import numpy as np
import pytest
from commands import SHARED_DIRECTORY, import_and_read_rows, requires_shared_data
from label_files import (
    SAMPLE_BOX,
    SAMPLE_TRACKS,
    append_lines,
    format_cvat_box,
    format_cvat_track,
    format_cvat_xml,
    read_split_lists,
    write_boxes_csv,
    write_csv_rows,
    write_minimal_dataset,
)
from mmaction.registry import DATASETS
from mmengine import Config
from model_builders import build_runner_with_data, load_yowo_stream_config
from PIL import Image
from scipy.io import loadmat
from video_files import decode_frame_number, make_numbered_image, write_numbered_video

from mmedge.datasets.action_boxes import ActionBoxDataset
from mmedge.datasets.transforms.loading import LoadClip
from mmedge.utils.errors import MMEdgeError
from mmedge.video.reader import VideoFile

UCF24_DIRECTORY = SHARED_DIRECTORY / "data/ucf101_24"


def import_and_load_config(output_directory, *arguments):
    import_and_read_rows(output_directory, *arguments)
    return Config.fromfile(output_directory / "config.py")


def test_action_names_are_not_evaluated_as_formulas_or_code(videos_path, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "leaked")
    names = ["'=1", "+x", "=HYPERLINK(1)", "@sum", "{{$SECRET:x}}", "');raise SystemExit#"]
    shutil.copy(videos_path / "a.mp4", tmp_path / "-5KQ.mp4")
    regions = [
        dict(labels=[name], sequence=[dict(frame=1, x=index, y=0, width=20, height=50)])
        for index, name in enumerate(names)
    ]
    (tmp_path / "a.json").write_text(json.dumps(dict(video="-5KQ.mp4", box=regions)))
    rows = import_and_read_rows(tmp_path / "dataset", tmp_path / "a.json", "--fps", 25)
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in (row[0], row[3]))

    config = Config.fromfile(tmp_path / "dataset/config.py")
    assert "leaked" not in config.pretty_text and config.model.head.num_classes == 6
    dataset = ActionBoxDataset(data_root=config.train_dataloader.dataset.data_root, split="train")
    assert dataset.metainfo["classes"] == sorted(names)
    assert import_and_read_rows(tmp_path / "reimported", tmp_path / "dataset/boxes.csv", "--videos", tmp_path) == rows


def test_config_data_root_follows_moved_dataset(videos_path, tmp_path):
    import_and_read_rows(tmp_path / "dataset", *write_boxes_csv(tmp_path, SAMPLE_TRACKS), "--videos", videos_path)
    moved_directory = (tmp_path / "dataset").rename(tmp_path / "it's moved")
    assert Config.fromfile(moved_directory / "config.py").test_dataloader.dataset.data_root == str(moved_directory)


def test_config_disables_validation_for_single_video(videos_path, tmp_path):
    label_path = write_csv_rows(tmp_path, "a.mp4,0,1,1,9,9,walk,0\na.mp4,1,2,2,9,9,fall,1")
    assert import_and_load_config(tmp_path / "dataset", label_path, "--videos", videos_path).val_cfg is None


def test_config_iteration_count_grows_with_labelled_duration(tmp_path):
    write_numbered_video(tmp_path / "long.mp4", 250, fps=1)
    iteration_counts = []
    for seconds in (5, 250):
        label_path = write_csv_rows(tmp_path, "".join(f"long,{frame},1,1,9,9,sit,\n" for frame in range(seconds)))
        iteration_counts.append(import_and_load_config(tmp_path / f"{seconds}", label_path).train_cfg.max_iters)
    assert iteration_counts == [200, 600]


@pytest.mark.parametrize(
    ("additional_rows", "expected_loss"),
    [
        pytest.param("a.mp4,1,1,1,9,9,sit,", "ce", id="one action per box"),
        pytest.param("a.mp4,0,1,1,9,9,sit,", "bce", id="box with two actions"),
        pytest.param("a.mp4,1,1,1,9,9,walk,", "bce", id="one class"),
        pytest.param("a.mp4,1,1,1,9,9,,\na.mp4,2,1,1,9,9,sit,", "bce", id="box without action"),
    ],
)
def test_config_uses_cross_entropy_only_for_single_label_dataset(additional_rows, expected_loss, videos_path, tmp_path):
    label_path = write_csv_rows(tmp_path, f"a.mp4,0,1,1,9,9,walk,\n{additional_rows}")
    config = import_and_load_config(tmp_path / "dataset", label_path, "--videos", videos_path)
    assert config.model.box_classifier.loss == expected_loss


def test_config_uses_clip_classifier_for_class_directories(videos_path, tmp_path):
    for name in ("Sit/x.mp4", "Wave/day 1/x.avi"):
        write_numbered_video(tmp_path / "clips" / name, 2)
    config = import_and_load_config(tmp_path / "dataset", tmp_path / "clips", "--idle", videos_path / "c.mp4")
    assert config.model.head.type == "AttentionHead"


@requires_shared_data
def test_ucf24_labels_align_with_clips_that_omit_repeated_frames(tmp_path):
    root = tmp_path / "dataset"
    rows = import_and_read_rows(root, UCF24_DIRECTORY / "finalAnnots.mat", "--videos", UCF24_DIRECTORY / "videos")
    video_names = {row[0] for row in rows}
    test_videos = {f"{stem}.avi" for stem in (UCF24_DIRECTORY / "testlist01.txt").read_text().split()}
    assert set(read_split_lists(root)["val"]) == video_names & test_videos

    (root / "all.txt").write_text("\n".join(video_names))
    dataset = ActionBoxDataset(data_root=str(root), split="all", pipeline=[LoadClip(clip_len=1, fps=30)])
    infos = map(dataset.get_raw_data_info, range(len(dataset)))
    sample_indices = {(info["video_id"], info["frame"]): index for index, info in enumerate(infos)}
    checked_clip_count = 0
    for clip in loadmat(UCF24_DIRECTORY / "finalAnnots.mat", simplify_cells=True)["annot"]:
        name = f"{clip['name']}.avi"
        if (name, 0) not in sample_indices:
            continue
        video_path = UCF24_DIRECTORY / "videos" / name
        with VideoFile(video_path) as video:
            frames_by_pts = {frame.image.pts: frame for frame in video}
        if len(frames_by_pts) == clip["num_imgs"]:
            continue
        checked_clip_count += 1
        tube = clip["tubes"][-1] if isinstance(clip["tubes"], list) else clip["tubes"]
        last_frame = tube["ef"] - 1
        x, y, width, height = tube["boxes"][-1].tolist()
        sample = dataset[sample_indices[name, last_frame]]
        assert [x, y, min(x + width, 320), min(y + height, 240)] in sample["gt_bboxes"].tolist()
        expected_frame = frames_by_pts[max(pts for pts in frames_by_pts if pts <= last_frame)]
        np.testing.assert_array_equal(sample["imgs"][0], expected_frame.to_rgb())

        # CVAT does not count repeated frames, so it has a lower number for the last frame.
        track = format_cvat_track(format_cvat_box(SAMPLE_BOX, frame=len(frames_by_pts) - 1))
        (xml_path := tmp_path / "last_frame.xml").write_text(format_cvat_xml("", track))
        cvat_rows = import_and_read_rows(tmp_path / f"cvat{checked_clip_count}", xml_path, "--videos", video_path)
        assert [row[1] for row in cvat_rows] == [max(frames_by_pts)]
    assert checked_clip_count == 8


def write_norpix_sequence(path, frame_count):
    """Write a 1,024-byte header, then the size, the JPEG data and a timestamp of each frame."""
    path.parent.mkdir(parents=True)
    header = struct.pack("<I24sii", 0xFEED, "Norpix seq".encode("utf-16-le"), 3, 1024).ljust(1024, b"\0")
    with path.open("wb") as file:
        file.write(header)
        for index in range(frame_count):
            Image.fromarray(make_numbered_image(index)).save(jpeg := io.BytesIO(), "JPEG")
            file.write(struct.pack("<I", jpeg.tell() + 4) + jpeg.getvalue() + bytes(8))


@pytest.mark.parametrize("name", ["a/clip.mpg", "a/clip.seq"])
def test_video_dataset_loads_exact_frames_from_ucf11_and_olympic_containers(name, tmp_path):
    path = tmp_path / "videos" / name
    if path.suffix == ".seq":
        write_norpix_sequence(path, 90)
    else:
        write_numbered_video(path, 90, fps=25, codec="mpeg1video")
    (tmp_path / "train.txt").write_text(name)
    pipeline = [dict(type="mmaction.LoadClip", clip_len=5, fps=25)]
    dataset = DATASETS.build(dict(type="ActionVideoDataset", data_root=str(tmp_path), split="train", pipeline=pipeline))
    assert dataset.get_data_info(0)["duration"] == pytest.approx(89 / 25)
    for last_frame in (70, 20, 89):
        clip = dataset.pipeline(dict(dataset.get_data_info(0), time=last_frame / 25))
        assert [decode_frame_number(image) for image in clip["imgs"]] == list(range(last_frame - 4, last_frame + 1))


def train_one_iteration(root):
    config = load_yowo_stream_config("small_synth", "model.head.num_classes=1", "train_cfg.max_iters=1")
    for loader in (config.train_dataloader, config.val_dataloader):
        loader.dataset.metainfo = None
    build_runner_with_data(config, root, root / "work").train()


def test_training_rejects_normalized_boxes(videos_path, tmp_path):
    label_path = write_minimal_dataset(tmp_path, videos_path) / "boxes.csv"
    label_path.write_text(label_path.read_text().replace("8,6,32,24", "0.1,0.1,0.5,0.5"))
    with pytest.raises(MMEdgeError, match="fractions of the image size"):
        train_one_iteration(tmp_path)


def test_training_logs_video_in_both_splits(videos_path, tmp_path):
    append_lines(write_minimal_dataset(tmp_path, videos_path) / "test.txt", "a.mp4")
    train_one_iteration(tmp_path)
    assert "a.mp4, in val, is also in train" in next(tmp_path.glob("work/*/*.log")).read_text()
