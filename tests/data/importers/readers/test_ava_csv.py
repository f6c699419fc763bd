"""Import of AVA-style CSV files."""

import pytest
from commands import SHARED_DIRECTORY, requires_shared_data
from label_files import SAMPLE_BOX
from video_files import write_numbered_video

LABEL_MAP = "# {old}\nlabel{label_id:3\n\tname:'sit'}\nitem { name : \"walk\" id : 1 }"


@pytest.fixture
def label_map(tmp_path):
    (tmp_path / "map.pbtxt").write_text(LABEL_MAP)


def format_row(timestamp):
    return f"a,{timestamp},0.125,0.125,0.375,0.625,3\n"


def test_timestamps_are_seconds_or_frame_indices_with_fps(importer, label_map):
    assert importer.import_rows("csv", format_row(1)) == [("a.mp4", 25, SAMPLE_BOX, "sit", "")]
    assert importer.import_frame_indices("csv", "id,time,x1,y1,x2,y2,action\n" + format_row(30), "--fps", 25) == [30]


def test_reader_rejects_invalid_timestamps(importer, label_map):
    assert "line 1: timestamp 30 is outside" in importer.capture_error("csv", format_row(30))
    assert "line 1: timestamp is '#REF!'" in importer.capture_error("csv", format_row("#REF!") + format_row(1))


def test_ava_timestamps_are_mapped_to_segment_and_exclusions_are_skipped(importer, label_map, tmp_path):
    segment_path = write_numbered_video(tmp_path / "a.mkv", 160)
    (tmp_path / "val_excluded_timestamps.csv").write_text("a,0904")
    rows = importer.import_rows("csv", format_row("0902") + format_row(905), "--gaps", "idle", videos=segment_path)
    assert [(row[1], row[3]) for row in rows] == [(59, "sit"), (89, ""), (149, "sit")]


@pytest.mark.parametrize(
    ("action_id", "message"), [(0, "not between 1 and 3"), (4, "not between"), (2, "not in the label")]
)
def test_reader_reports_unknown_action_id_with_line_number(importer, label_map, action_id, message):
    text = f"a,0,0,0,1,1,1,0\na,1,0,0,1,1,{action_id},0"
    assert f"line 2: action {action_id} is {message}" in importer.capture_error("csv", text)


@requires_shared_data
@pytest.mark.parametrize("name", ["ava_action_list_v2.2", "ava_action_list_v2.2_for_activitynet_2019"])
def test_reader_accepts_official_label_maps(importer, name):
    label_map_path = SHARED_DIRECTORY / f"data/ava/{name}.pbtxt"
    rows = importer.import_rows("csv", "a,0,0,0,1,1,80,0\na,1,0,0,1,1,1,0", "--label-map", label_map_path)
    assert [row[3] for row in rows] == ["watch (a person)", "bend/bow (at the waist)"]


def test_rows_and_exclusions_are_matched_across_spellings_of_video(importer, label_map, tmp_path):
    (tmp_path / "excluded.csv").write_text("A.mp4,1")
    text = "a,0,0.1,0.1,0.5,0.5,1,0\nA,0,0.5,0.5,0.9,0.9,3,1\n" + format_row(1)
    assert [(row[1], row[3]) for row in importer.import_rows("csv", text)] == [(0, "walk"), (0, "sit")]
