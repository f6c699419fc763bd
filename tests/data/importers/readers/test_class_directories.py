"""Import of a directory of videos per action."""

from commands import capture_cli_error, import_and_read_rows
from label_files import FRAME_COUNT, read_split_lists
from video_files import write_numbered_video


def test_reader_labels_full_frames_with_directory_name(videos_path, tmp_path):
    for name in ("Sit/x.mp4", "Wave/day 1/x.avi"):
        write_numbered_video(tmp_path / "clips" / name, 2)
    rows = import_and_read_rows(tmp_path / "dataset", tmp_path / "clips", "--idle", videos_path / "c.mp4")
    assert {row[2] for row in rows} == {(0, 0, 64, 48)} and len(rows) == 2 + 2 + FRAME_COUNT
    assert {row[0]: row[3] for row in rows} == {"Sit/x.mp4": "Sit", "Wave/day 1/x.avi": "Wave", "idle/c.mp4": "idle"}


def test_reader_rejects_video_outside_class_directories(tmp_path):
    for name in ("Sit/x.mp4", "Wave/x.mp4", "unlabelled.mp4"):
        write_numbered_video(tmp_path / "clips" / name, 2)
    message = capture_cli_error("data", "import", tmp_path / "clips", "--out", tmp_path / "dataset")
    assert "unlabelled.mp4 is not in the directory of an action" in message


def test_reader_reads_split_directories_as_splits_and_skips_unreadable_video(tmp_path):
    for frame_count, name in enumerate(("train/sit/x.mp4", "train/wave/x.mp4", "val/sit/x.mp4"), start=1):
        write_numbered_video(tmp_path / "clips" / name, frame_count)
    (tmp_path / "clips/val/sit/empty.mp4").touch()
    rows = import_and_read_rows(tmp_path / "dataset", tmp_path / "clips", "--skip-missing")
    assert {row[3] for row in rows} == {"sit", "wave"}
    assert read_split_lists(tmp_path / "dataset")["val"] == ["val/sit/x.mp4"]
