"""Assignment of imported videos to splits."""

import shutil

import pytest
from commands import capture_cli_error, import_and_read_rows, run_cli
from label_files import (
    SAMPLE_BOX,
    format_cvat_box,
    format_cvat_task,
    format_cvat_track,
    format_cvat_xml,
    read_split_lists,
    write_csv_rows,
)
from video_files import write_numbered_video

ROWS = "".join(f"{name}.mp4,0,1,1,9,9,walk,\n" for name in "abc")


def test_split_is_stratified_and_groups_copies(tmp_path):
    actions = ["walk"] * 10 + ["fall"] * 2 + ["rare"]
    rows = ""
    for index, action in enumerate(actions):
        shutil.copy(write_numbered_video(tmp_path / f"{index}.mp4", index + 1), tmp_path / f"{index}copy.mp4")
        rows += f"{index}.mp4,0,1,1,9,9,{action},\n{index}copy.mp4,0,1,1,9,9,{action},\n"
    label_path = write_csv_rows(tmp_path, rows)
    import_and_read_rows(tmp_path / "default", label_path)
    validation_videos = read_split_lists(tmp_path / "default")["val"]
    indices = [int(name.removesuffix(".mp4")) for name in validation_videos if "copy" not in name]
    assert sorted(actions[index] for index in indices) == ["fall", "walk", "walk"]
    assert set(validation_videos) == {f"{index}{suffix}.mp4" for index in indices for suffix in ("", "copy")}

    (tmp_path / "val.lst").write_text("3.MP4\n")
    import_and_read_rows(tmp_path / "explicit", label_path, "--val", tmp_path / "val.lst")
    assert read_split_lists(tmp_path / "explicit")["val"] == ["3.mp4", "3copy.mp4"]
    run_cli("data", "check", tmp_path / "explicit")


def test_val_list_reports_unknown_name_with_line_and_closest_name(videos_path, tmp_path):
    (list_path := tmp_path / "val.lst").write_text("a.mp4\n\nbb.mp4\n")
    arguments = (
        write_csv_rows(tmp_path, ROWS),
        "--videos",
        videos_path,
        "--val",
        list_path,
        "--out",
        tmp_path / "dataset",
    )
    message = capture_cli_error("data", "import", *arguments)
    assert "line 3: no video matches 'bb.mp4'. The closest name is 'b.mp4'" in message


def test_val_list_accepts_spreadsheet_cells_idle_videos_and_skipped_videos(videos_path, tmp_path):
    (list_path := tmp_path / "val.lst").write_text('"B.mp4";;\n;;\nquiet\nmissing.mp4\n')
    idle_path = write_numbered_video(tmp_path / "quiet.mp4", 2)
    label_path = write_csv_rows(tmp_path, ROWS + "missing.mp4,0,,,,,,")
    options = "--videos", videos_path, "--val", list_path, "--idle", idle_path, "--skip-missing"
    import_and_read_rows(tmp_path / "dataset", label_path, *options)
    assert read_split_lists(tmp_path / "dataset") == dict(train=["a.mp4", "c.mp4"], val=["b.mp4", "idle/quiet.mp4"])


def test_val_list_must_leave_video_that_is_not_a_copy(videos_path, tmp_path):
    for name in ("a.mp4", "b.mp4", "c.mp4"):
        shutil.copy(videos_path / "a.mp4", tmp_path / name)
    (list_path := tmp_path / "val.lst").write_text("a.mp4")
    arguments = write_csv_rows(tmp_path, ROWS), "--val", list_path, "--out", tmp_path / "dataset"
    assert "leaves none for training" in capture_cli_error("data", "import", *arguments)


def write_ava_files(directory, videos_by_filename):
    directory.mkdir()
    (directory / "map.pbtxt").write_text('item { name: "wave" id: 1 }')
    for filename, videos in videos_by_filename.items():
        (directory / filename).write_text("".join(f"{video},1,0.1,0.1,0.6,0.8,1,0\n" for video in videos))
    return [directory / filename for filename in videos_by_filename]


@pytest.mark.parametrize("template", ["{}.csv", "ava_{}_v2.2.csv"])
def test_split_of_label_files_is_kept(template, videos_path, tmp_path):
    paths = write_ava_files(tmp_path / "labels", {template.format("train"): "b", template.format("val"): "ac"})
    (tmp_path / "labels" / template.format("test")).write_text("b,0\n")  # lists frames whose labels are withheld
    for index, arguments in enumerate((paths, [tmp_path / "labels"], [*paths, "--val", paths[1]])):
        rows = import_and_read_rows(tmp_path / f"dataset{index}", *arguments, "--videos", videos_path)
        assert [row[3] for row in rows] == ["wave"] * 3
        assert read_split_lists(tmp_path / f"dataset{index}") == dict(train=["b.mp4"], val=["a.mp4", "c.mp4"])


def test_test_split_is_kept_when_dataset_is_imported_again(videos_path, tmp_path):
    write_ava_files(tmp_path / "labels", {"train.csv": "c", "val.csv": "ac", "test.csv": "b"})
    expected = dict(train=["c.mp4"], val=["a.mp4"], test=["b.mp4"])
    import_and_read_rows(tmp_path / "first", tmp_path / "labels", "--videos", videos_path)
    assert read_split_lists(tmp_path / "first") == expected
    for index, options in enumerate(([], ["--val", tmp_path / "first/val.txt"])):
        import_and_read_rows(
            tmp_path / f"dataset{index}", tmp_path / "first/boxes.csv", "--videos", videos_path, *options
        )
        assert read_split_lists(tmp_path / f"dataset{index}") == expected


def test_subsets_of_cvat_project_are_kept(importer, tmp_path):
    subsets = {"a.mp4": "Validation", "b.mp4": "Train", "c.mp4": "Test"}
    tasks = "".join(format_cvat_task(video, index, subset=subsets[video]) for index, video in enumerate(subsets))
    body = "".join(format_cvat_track(format_cvat_box(SAMPLE_BOX, frame=0), task_id=index) for index in range(3))
    importer.import_rows("xml", format_cvat_xml(f"<project><tasks>{tasks}</tasks></project>", body))
    assert read_split_lists(tmp_path / "dataset0") == dict(train=["b.mp4"], val=["a.mp4"], test=["c.mp4"])
