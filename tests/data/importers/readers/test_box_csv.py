"""Import of files in the format of boxes.csv."""

import pytest
from commands import capture_cli_error
from label_files import BOXES_CSV_HEADER, write_csv_rows

INVALID_ROWS = {
    "spreadsheet error": (
        "a.mp4,1,1,1,9,9,walk,0\n#NAME?,1,1,1,9,9,walk,0",
        "line 3: the video '#NAME?' is not in",
    ),
    "path outside videos": ("../../etc/passwd,1,1,1,9,9,walk,0", "line 2: the video '../../etc/passwd' is not in"),
    "frame out of range": ("a.mp4,40,1,1,9,9,walk,0", "line 2: frame 40 is outside a.mp4, which has frames 0 to 39"),
    "normalized boxes": ("a.mp4,1,0.1,0.1,0.9,0.9,walk,0", "are fractions of the image size"),
    "other image size": ("a.mp4,1,300,200,400,500,walk,0", "labelled at another size"),
    "no action": ("a.mp4,1,1,1,9,9,,0", "No box with an action"),
    "control character": ("a.mp4,1,1,1,9,9,\x1b[2Jwalk,0", "control character"),
    "too many actions": ("".join(f"a.mp4,1,1,1,9,9,a{index},0\n" for index in range(1001)), "limit of 1000 actions"),
}


@pytest.mark.parametrize(("rows", "message"), INVALID_ROWS.values(), ids=INVALID_ROWS)
def test_import_rejects_invalid_rows_without_writing_output(rows, message, videos_path, tmp_path):
    label_path = write_csv_rows(tmp_path, rows)
    assert message in capture_cli_error(
        "data", "import", label_path, "--videos", videos_path, "--out", tmp_path / "out"
    )
    assert list(tmp_path.iterdir()) == [label_path]


def test_action_names_that_differ_in_case_or_final_period_are_one_action(importer):
    rows = "".join(f"a.mp4,{frame},1,1,9,9,{action},\n" for frame, action in enumerate(("walk", "WALK", "Walk.")))
    assert [row[3] for row in importer.import_rows("csv", BOXES_CSV_HEADER + rows)] == ["walk"] * 3
