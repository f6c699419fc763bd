"""Merging of label files, and the treatment of frames without a box."""

import pytest
from commands import import_and_read_rows
from label_files import (
    FRAME_COUNT,
    SAMPLE_BOX,
    format_cvat_attribute,
    format_cvat_box,
    format_cvat_task,
    format_cvat_xml,
    read_split_lists,
    write_csv_rows,
)
from video_files import write_numbered_video


def test_frames_without_boxes_are_skipped_unless_marked_idle(videos_path, tmp_path, capsys):
    arguments = (
        write_csv_rows(tmp_path, "a.mp4,3,1,1,9,9,walk,\nb.mp4,3,-5,1,9,9,walk,"),
        "--videos",
        videos_path,
    )
    box_rows = [("a.mp4", 3, (1, 1, 9, 9), "walk", ""), ("b.mp4", 3, (0, 1, 9, 9), "walk", "")]
    assert import_and_read_rows(tmp_path / "default", *arguments) == box_rows
    assert "78 frames have no box" in capsys.readouterr().err

    rows = import_and_read_rows(tmp_path / "idle", *arguments, "--gaps", "idle", "--idle", videos_path)
    all_frames = [(video, frame) for video in ("a.mp4", "b.mp4", "idle/c.mp4") for frame in range(FRAME_COUNT)]
    assert [row[:2] for row in rows] == all_frames
    assert [row for row in rows if row[2]] == box_rows
    assert "idle/c.mp4" in read_split_lists(tmp_path / "idle")["train"]


def test_later_file_overrides_frames_of_earlier_file(videos_path, tmp_path):
    first_path = write_csv_rows(tmp_path, "a.mp4,0,1,1,9,9,walk,5\na.mp4,1,1,1,9,9,walk,5").rename(tmp_path / "1.csv")
    second_path = write_csv_rows(tmp_path, "a.mp4,1,2,2,9,9,fall,5")
    rows = import_and_read_rows(tmp_path / "dataset", first_path, second_path, "--videos", videos_path)
    assert rows == [("a.mp4", 0, (1, 1, 9, 9), "walk", "0"), ("a.mp4", 1, (2, 2, 9, 9), "fall", "1")]


def test_rows_of_one_file_are_merged_across_spellings_of_video(videos_path, tmp_path):
    label_path = write_csv_rows(tmp_path, "a.mp4,0,1,1,9,9,walk,7\nA.MP4,0,2,2,9,9,fall,8\nA.MP4,1,1,1,9,9,walk,7")
    rows = import_and_read_rows(tmp_path / "dataset", label_path, "--videos", videos_path)
    assert [(row[1], *row[3:]) for row in rows] == [(0, "walk", "0"), (0, "fall", "1"), (1, "walk", "0")]


@pytest.mark.parametrize(
    ("source", "options", "has_idle_frames"),
    [("auto", [], True), ("file", [], True), ("manual", ["--gaps", "idle"], True), ("manual", [], False)],
)
def test_correction_adds_idle_frames_and_keeps_dataset_labels(source, options, has_idle_frames, videos_path, tmp_path):
    label_path = write_csv_rows(tmp_path, "a.mp4,3,1,1,9,9,walk,\nb.mp4,3,1,1,9,9,walk,")
    idle_path = write_numbered_video(tmp_path / "c.mp4", 2)  # outside --videos, and named like another video
    old_rows = import_and_read_rows(tmp_path / "old", label_path, "--videos", videos_path, "--idle", idle_path)
    boxes = "".join(format_cvat_box(SAMPLE_BOX, format_cvat_attribute("walk", "true"), frame=n) for n in range(15))
    track = f'<track id="0" label="person" source="{source}">{boxes}</track>'
    (tmp_path / "corrected.xml").write_text(format_cvat_xml(format_cvat_task("c.mp4"), track))
    arguments = tmp_path / "old/boxes.csv", tmp_path / "corrected.xml", "--val", tmp_path / "old/val.txt"
    rows = import_and_read_rows(tmp_path / "new", *arguments, "--videos", videos_path, *options)
    assert [row for row in rows if row[0] != "c.mp4"] == old_rows
    assert [row[3] for row in rows if row[0] == "c.mp4"] == ["walk"] * 15 + [""] * 25 * has_idle_frames


def test_corrected_predictions_remove_earlier_boxes(videos_path, tmp_path):
    box = format_cvat_box(SAMPLE_BOX, format_cvat_attribute("walk", "true"), frame=0)
    track = f'<track id="0" label="person" source="auto">{box}</track>'
    (tmp_path / "corrected.xml").write_text(format_cvat_xml(format_cvat_task("a.mp4"), track))
    arguments = (
        write_csv_rows(tmp_path, "a.mp4,3,1,1,9,9,fall,"),
        tmp_path / "corrected.xml",
        "--videos",
        videos_path,
    )
    assert [row[3] for row in import_and_read_rows(tmp_path / "dataset", *arguments)] == ["walk"] + [""] * 39
