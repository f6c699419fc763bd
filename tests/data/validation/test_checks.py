"""`mmedge data check`."""

import shutil

import numpy as np
import pytest
from commands import capture_cli_error, run_cli
from label_files import append_lines, write_minimal_dataset
from PIL import Image

from mmedge.data.validation.checks import ValidationReport


@pytest.fixture
def dataset(videos_path, tmp_path):
    return write_minimal_dataset(tmp_path, videos_path)


def test_check_prints_class_distribution_and_draws_aligned_boxes(dataset, capsys):
    run_cli("data", "check", dataset, "--sheet", dataset / "sheet.png")
    output = capsys.readouterr().out
    assert output.splitlines()[1].split() == ["walk", "1", "(1)", "1", "(1)"]
    assert "Warning" not in output and "Error" not in output
    first_tile = np.asarray(Image.open(dataset / "sheet.png"))[2:302, 2:402]
    rows, columns = np.nonzero((first_tile == (0x2F, 0xD3, 0xA0)).all(axis=2))
    np.testing.assert_allclose([columns.min(), rows.min(), columns.max(), rows.max()], [50, 37.5, 200, 150], atol=1)


def test_check_lists_every_error_and_warning(dataset, capsys):
    shutil.copy(dataset / "videos/a.mp4", dataset / "videos/copy.mp4")
    append_lines(
        dataset / "boxes.csv",
        "missing.mp4,0,,,,,,",
        "b.mp4,77,,,,,,",
        "c.mp4,0,90,90,99,99,walk,",
        "a.mp4,5,40,6,80,24,walk,",
        "copy.mp4,0,1,1,9,9,fall,",
        "unused.mp4,0,,,,,,",
    )
    append_lines(dataset / "train.txt", "missing.mp4", "c.mp4", "unlabelled.mp4")
    append_lines(dataset / "test.txt", "a.mp4", "copy.mp4")
    assert "has 6 errors" in capture_cli_error("data", "check", dataset)
    output = capsys.readouterr().out
    for message in (
        "missing.mp4: No such file",
        "line 6: frame 77 is outside b.mp4",
        "Error: c.mp4: 1 of 1 boxes are mostly outside the 64x48 image",
        "unlabelled.mp4, which has no row",
        "a.mp4, in test, is also in train",
        "copy.mp4, in test, is a copy of a.mp4",
        "Warning: a.mp4: 1 boxes extend outside the 64x48 image or have no area, the first on line 8",
        "Warning: No training video contains fall",
        "Warning: 1 labelled videos are in no split list",
    ):
        assert message in output
    assert (dataset / "contact_sheet.jpg").is_file()


@pytest.mark.parametrize("filename", ["contact_sheet.jpg", "photo.jpg", "photo.png"])
def test_check_replaces_only_its_own_sheet_without_overwrite(filename, dataset):
    Image.new("RGB", (640, 480)).save(path := dataset / filename)
    content = path.read_bytes()
    assert "--overwrite" in capture_cli_error("data", "check", dataset, "--sheet", path)
    assert path.read_bytes() == content
    run_cli("data", "check", dataset, "--sheet", path, "--overwrite")
    run_cli("data", "check", dataset, "--sheet", path)
    assert path.read_bytes() != content


def test_check_replaces_default_sheet_that_has_no_comment(dataset):
    Image.new("RGB", (808, 320)).save(dataset / "contact_sheet.jpg")
    run_cli("data", "check", dataset)


def test_check_rejects_directory_without_labels(videos_path):
    assert "has no boxes.csv" in capture_cli_error("data", "check", videos_path)


def test_class_distribution_preserves_numeric_names_and_lists_idle_frames_last():
    report = ValidationReport()
    report.box_counts["train"].update({"(idle frames)": 3, "1e3": 1234, "007": 5})
    report.video_counts["train"].update({"(idle frames)": 1, "1e3": 2, "007": 1})
    assert report.format_class_distribution().splitlines() == [
        "Boxes (videos)        train",
        "007                   5 (1)",
        "1e3               1,234 (2)",
        "(idle frames)         3 (1)",
    ]
