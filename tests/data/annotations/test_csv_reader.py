"""Parsing of the CSV dialects that spreadsheets write."""

import pytest
from commands import import_and_read_rows
from label_files import CSV_DIALECT_TRANSFORMS, SAMPLE_TRACKS, build_expected_rows, write_ava_csv, write_boxes_csv

DIALECT_TRANSFORMS = CSV_DIALECT_TRANSFORMS | {
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").replace(",mp4", ".MP4")
}


@pytest.mark.parametrize("write_labels", [write_boxes_csv, write_ava_csv])
@pytest.mark.parametrize("transform_text", DIALECT_TRANSFORMS.values(), ids=DIALECT_TRANSFORMS)
def test_import_accepts_csv_dialect(write_labels, transform_text, videos_path, tmp_path):
    (path,) = write_labels(tmp_path, SAMPLE_TRACKS)
    path.write_text(transform_text(path.read_text()), newline="")
    assert import_and_read_rows(tmp_path / "dataset", path, "--videos", videos_path) == build_expected_rows(
        SAMPLE_TRACKS
    )
