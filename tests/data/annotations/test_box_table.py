"""The size limit of label tables."""

from commands import capture_cli_error
from label_files import SAMPLE_TRACKS, write_label_studio_json

from mmedge.data.annotations import box_table


def test_import_rejects_row_count_above_limit(videos_path, tmp_path, monkeypatch):
    monkeypatch.setattr(box_table, "MAX_ROWS", 30)
    arguments = (
        *write_label_studio_json(tmp_path, SAMPLE_TRACKS),
        "--videos",
        videos_path,
        "--out",
        tmp_path / "dataset",
    )
    assert "limit of 30 rows" in capture_cli_error("data", "import", *arguments)
