"""Resolution of the video references in label files."""

import os

import pytest
from commands import capture_cli_error, import_and_read_rows, run_cli
from label_files import write_csv_rows
from video_files import write_numbered_video

from mmedge.data.importers.video_index import VideoIndex


@pytest.fixture
def video_directory(tmp_path):
    for name in ("monday/Door.MP4", "tuesday/door.mp4", "tuesday/yard.mkv"):
        write_numbered_video(tmp_path / name, 3)
    return tmp_path


def test_import_finds_videos_in_subdirectories(video_directory):
    text = "C:\\clips\\Monday\\door.mp4,0,1,1,9,9,walk,\nyard,0,1,1,9,9,walk,\nmissing,0,,,,,,"
    rows = import_and_read_rows(video_directory / "dataset", write_csv_rows(video_directory, text), "--skip-missing")
    assert [row[0] for row in rows] == ["monday/Door.MP4", "tuesday/yard.mkv"]


def test_import_rejects_ambiguous_video_name(video_directory):
    import_and_read_rows(video_directory / "previous", write_csv_rows(video_directory, "monday/door,0,1,1,9,9,walk,"))
    label_path = write_csv_rows(video_directory, "DOOR,0,1,1,9,9,walk,")
    message = capture_cli_error("data", "import", label_path, "--out", video_directory / "dataset")
    assert "matches monday/Door.MP4 and tuesday/door.mp4" in message  # and not the symlink in the previous dataset


@pytest.mark.parametrize("reference", ["monday/yard.mkv", "C:\\clips\\monday\\yard.mkv"])
def test_video_in_conflicting_directory_is_missing(reference, video_directory):
    label_path = write_csv_rows(video_directory, f"tuesday/yard.mkv,0,1,1,9,9,walk,\n{reference},0,2,2,9,9,fall,")
    message = capture_cli_error("data", "import", label_path, "--out", video_directory / "dataset")
    assert "line 3" in message and "monday/yard.mkv' is not in" in message
    rows = import_and_read_rows(video_directory / "dataset", label_path, "--skip-missing")
    assert rows == [("tuesday/yard.mkv", 0, (1, 1, 9, 9), "walk", "")]


@pytest.mark.parametrize("references", [("cam1/a.mp4", "cam2/a.mp4"), ("a.mp4", "a.avi")])
def test_references_to_different_files_cannot_share_video(references, importer):
    text = "video,frame,x1,y1,x2,y2,action\n" + "".join(f"{name},0,1,1,9,9,walk\n" for name in references)
    assert "are different files, but both match a.mp4" in importer.capture_error("csv", text)


@pytest.mark.parametrize(
    ("stem", "encoding"), [("门口", "gbk"), ("表示", "cp932"), ("Tür", "cp850"), ("вход", "cp866")]
)
def test_file_names_in_legacy_code_page_are_escaped_and_matched(stem, encoding, tmp_path):
    filename = os.fsdecode(f"{stem}.mp4".encode(encoding))
    for frame_count, directory in enumerate(("walk", os.fsdecode("走".encode("gbk"))), start=1):
        (tmp_path / "clips" / directory).mkdir(parents=True)
        write_numbered_video(tmp_path / "new.mp4", frame_count).rename(tmp_path / "clips" / directory / filename)
    rows = import_and_read_rows(tmp_path / "classes", tmp_path / "clips")
    assert len({row[0] for row in rows}) == 2 and {row[3] for row in rows} == {"walk", "%D7%DF"}
    run_cli("data", "check", tmp_path / "classes")

    label_path = write_csv_rows(tmp_path, f"walk/{stem}.mp4,0,1,1,9,9,walk,")
    (row,) = import_and_read_rows(tmp_path / "boxes", label_path, "--videos", tmp_path / "clips")
    assert (tmp_path / "boxes/videos" / row[0]).resolve() == tmp_path / "clips/walk" / filename


def test_undecodable_name_matches_its_escaped_form_and_not_its_ascii_remainder(tmp_path):
    (tmp_path / os.fsdecode("大厅1.mp4".encode("gbk"))).touch()
    index = VideoIndex(tmp_path)
    assert index.find_video("%B4%F3%CC%FC1") == "%B4%F3%CC%FC1.mp4"
    assert index.find_video("1.mp4") is None
