"""The dataset directory that `mmedge data import` writes."""

import shutil

from commands import capture_cli_error, import_and_read_rows, run_cli
from label_files import SAMPLE_TRACKS, write_boxes_csv, write_csv_rows


def test_import_links_videos_without_modifying_them_and_never_overwrites(videos_path, tmp_path):
    def read_video_files():
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in videos_path.iterdir()}

    original_files = read_video_files()
    arguments = (
        *write_boxes_csv(tmp_path, SAMPLE_TRACKS),
        "--videos",
        videos_path,
        "--out",
        tmp_path / "dataset",
    )
    run_cli("data", "import", *arguments)
    assert "already holds files" in capture_cli_error("data", "import", *arguments)
    moved_directory = (tmp_path / "dataset").rename(tmp_path / "moved")
    assert (moved_directory / "videos/a.mp4").resolve() == videos_path / "a.mp4"
    shutil.rmtree(moved_directory)
    assert read_video_files() == original_files


def test_copy_of_labelled_video_is_not_imported_as_idle(videos_path, tmp_path):
    shutil.copy(videos_path / "a.mp4", tmp_path / "copy.mp4")
    label_path = write_csv_rows(tmp_path, "a.mp4,0,1,1,9,9,walk,")
    rows = import_and_read_rows(
        tmp_path / "dataset", label_path, "--videos", videos_path, "--idle", tmp_path / "copy.mp4"
    )
    assert [row[0] for row in rows] == ["a.mp4"]
