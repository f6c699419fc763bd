import os

from video_files import write_numbered_video

from mmedge.video.discovery import find_files


def list_names(directory, *arguments):
    return [path.name for path in find_files(directory, *arguments)]


def test_recorder_suffixes_are_found(tmp_path):
    names = ["a.264", "b.H265", "c.asf", "d.dav", "e.hevc"]
    for name in names:
        (tmp_path / name).touch()
    assert list_names(tmp_path) == names


def test_video_with_an_unknown_suffix_is_found_by_content(tmp_path, caplog):
    for source_name, name in (("a.mp4", "a.rec"), ("b.h264", "b.001"), ("c.ts", "c")):
        write_numbered_video(tmp_path / source_name, 10).rename(tmp_path / name)
    (tmp_path / "notes").write_text("text\n" * 1000)
    (tmp_path / "labels.csv").write_text("video,frame\n", "utf-16")
    (tmp_path / "list.txt").write_text("ffconcat version 1.0\nfile a.rec\n")
    for name in ("a.jpg", "._a.mp4", ".DS_Store"):
        (tmp_path / name).write_bytes(bytes(100))
    os.mkfifo(tmp_path / "pipe")
    assert list_names(tmp_path) == ["a.rec", "b.001", "c"]
    assert list_names(tmp_path, (".csv",)) == ["labels.csv"]
    assert not caplog.messages


def test_skipped_files_that_could_be_videos_are_named(tmp_path, caplog):
    (tmp_path / "encrypted.bin").write_bytes(bytes(range(256)) * 20)
    write_numbered_video(tmp_path / ".hidden.mp4", 1)
    assert list_names(tmp_path) == []
    (message,) = caplog.messages
    assert ".hidden.mp4, encrypted.bin" in message
