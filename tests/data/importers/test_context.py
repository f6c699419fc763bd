"""Missing and unreadable videos, and label files that name no video."""

import shutil

from commands import capture_cli_error, import_and_read_rows
from label_files import SAMPLE_BOX, format_cvat_box, format_cvat_track, format_cvat_xml, write_csv_rows

JOB_XML = format_cvat_xml("<job><id>12</id></job>", format_cvat_track(format_cvat_box(SAMPLE_BOX, frame=0)))


def test_unavailable_videos_are_all_listed_or_skipped(videos_path, tmp_path, capsys):
    shutil.copy(videos_path / "a.mp4", tmp_path)
    (tmp_path / "cut.mp4").write_bytes((videos_path / "b.mp4").read_bytes()[:2000])
    (tmp_path / "empty.mp4").touch()
    label_path = write_csv_rows(tmp_path, "".join(f"{name}.mp4,0,1,1,9,9,walk,\n" for name in ("cut", "absent", "a")))
    arguments = label_path, "--idle", tmp_path / "empty.mp4"
    message = capture_cli_error("data", "import", *arguments, "--out", tmp_path / "dataset")
    assert [row[0] for row in import_and_read_rows(tmp_path / "dataset", *arguments, "--skip-missing")] == ["a.mp4"]
    notes = capsys.readouterr().err
    assert all(name in message and name in notes for name in ("cut.mp4", "absent.mp4", "empty.mp4"))


def test_inferred_video_is_reported(importer, videos_path, capsys):
    assert importer.import_rows("xml", JOB_XML, videos=videos_path / "b.mp4")[0][0] == "b.mp4"
    assert "assigned to the only video, b.mp4" in capsys.readouterr().err


def test_video_for_names_video_of_label_file(importer, videos_path, tmp_path):
    assert "--video-for" in importer.capture_error("xml", JOB_XML)
    for video in ("C", videos_path / "c.mp4"):
        assert importer.import_rows("xml", JOB_XML, "--video-for", tmp_path / "labels.xml", video)[0][0] == "c.mp4"
    options = "--video-for", tmp_path / "labels.xml", "c", "--video-for", tmp_path / "other.xml", "a"
    assert "other.xml: that file is not imported" in importer.capture_error("xml", JOB_XML, *options)
