"""Import of Label Studio's video rectangles."""

import json

import numpy as np
import pytest
from commands import SHARED_DIRECTORY, import_and_read_rows, requires_shared_data
from label_files import SAMPLE_BOX, build_label_studio_keyframe, build_label_studio_task
from video_files import write_numbered_video, write_video


def format_export(*keyframes):
    return json.dumps([build_label_studio_task("a.mp4", [dict(labels=["walk"], sequence=keyframes)])])


def test_keyframes_at_other_frame_rate_are_mapped_by_time_and_interpolated(importer):
    text = format_export(
        build_label_studio_keyframe(3, SAMPLE_BOX, fps=10),
        build_label_studio_keyframe(5, np.add(SAMPLE_BOX, 10), fps=10, enabled=False),
        build_label_studio_keyframe(16, SAMPLE_BOX, fps=10),
    )
    interpolated = [(frame, tuple(np.add(SAMPLE_BOX, 2 * (frame - 5)))) for frame in range(5, 11)]
    stationary = [(frame, SAMPLE_BOX) for frame in (37, 38, 39)]
    assert [row[1:3] for row in importer.import_rows("json", text)] == interpolated + stationary


def test_reader_rejects_keyframe_past_video_end(importer):
    text = format_export(build_label_studio_keyframe(99, SAMPLE_BOX))
    assert "past the end of a.mp4" in importer.capture_error("json", text)


def test_interpolation_uses_timestamps_of_variable_frame_rate_video(importer, tmp_path):
    video_path = write_numbered_video(tmp_path / "a.mp4", 5, fps=25, timestamps=[0, 1, 5, 6, 9])
    text = format_export(
        build_label_studio_keyframe(3, SAMPLE_BOX),
        build_label_studio_keyframe(7, np.add(SAMPLE_BOX, 5), enabled=False),
    )
    rows = importer.import_rows("json", text, videos=video_path)
    assert [(row[1], row[2][0]) for row in rows] == [(1, 8), (2, 12), (3, 13)]


def test_cloud_storage_annotation_infers_frame_rate_from_duration(importer):
    keyframe = build_label_studio_keyframe(5, SAMPLE_BOX, enabled=False) | dict(time=None)
    value = dict(labels=["walk"], sequence=[keyframe], framesCount=16, duration=1.6)
    task = dict(data=dict(video="s3://bucket/b.mp4"))
    annotation = dict(task=task, result=[dict(type="videorectangle", value=value)])
    assert importer.import_rows("json", json.dumps(annotation)) == [("b.mp4", 10, SAMPLE_BOX, "walk", "0")]
    del value["duration"]
    assert "Pass the project's frameRate" in importer.capture_error("json", json.dumps(annotation))


def build_annotation(label, **fields):
    value = dict(labels=[label], sequence=[build_label_studio_keyframe(1, SAMPLE_BOX, enabled=False)])
    return dict(result=[dict(type="videorectangle", value=value)], **fields)


def test_reader_uses_latest_annotation_and_skips_cancelled_ones_and_predictions(importer):
    annotations = [
        build_annotation("new", updated_at="2024"),
        build_annotation("old", updated_at="2023"),
        build_annotation("cancelled", was_cancelled=True, updated_at="2025"),
    ]
    tasks = [
        dict(data=dict(video="a.mp4"), annotations=annotations),
        dict(data=dict(video="b.mp4"), annotations=[], predictions=[build_annotation("predicted")]),
    ]
    assert importer.import_rows("json", json.dumps(tasks)) == [("a.mp4", 0, SAMPLE_BOX, "new", "0")]


def build_geometry(offset=0):
    return dict(sequence=[build_label_studio_keyframe(1, np.add(SAMPLE_BOX, offset), enabled=False)])


def build_result(region_id, control_name, offset=0, **values):
    return dict(id=region_id, from_name=control_name, value=build_geometry(offset) | values)


def format_results(*results):
    return json.dumps([dict(data=dict(video="a.mp4"), annotations=[dict(result=results)])])


def format_json_min(*labels, **fields):
    tracks = [build_geometry(offset) | dict(labels=[label]) for offset, label in enumerate(labels)]
    return json.dumps([dict(video="a.mp4", id=1, box=tracks, annotator="me", annotation_id=1, **fields)])


def import_actions(importer, text, *options):
    """Return the action and the person ID of each row."""
    return [row[3:] for row in importer.import_rows("json", text, *options)]


def test_person_label_is_not_an_action_if_there_are_others(importer):
    person, bystander = build_result("r1", "box", labels=["person"]), build_result("r2", "box", 1, labels=["Person"])
    text = format_results(person, build_result("r1", "pose", choices=["jump"]), bystander)
    assert import_actions(importer, text) == [("jump", "0"), ("", "1")]
    assert import_actions(importer, text, "--actions-from", "label") == [("person", "0"), ("person", "1")]
    assert import_actions(importer, format_results(person)) == [("person", "0")]


@pytest.mark.parametrize("order", [1, -1])
def test_results_with_same_id_are_one_region(order, importer):
    results = [build_result("r1", "box", labels=["jump"]), build_result("r1", "timeline")]
    assert import_actions(importer, format_results(*results[::order])) == [("jump", "0")]


def test_timeline_labels_are_rejected_unless_actions_are_selected(importer):
    timeline = dict(id="t", from_name="timeline", value=dict(ranges=[dict(start=1, end=9)], timelinelabels=["fall"]))
    text = format_results(build_result("r1", "box", labels=["walk"]), timeline)
    assert "timeline labels have no boxes" in importer.capture_error("json", text)
    assert import_actions(importer, text, "--actions-from", "label") == [("walk", "0")]


def test_json_min_choice_is_action_of_only_track(importer):
    assert import_actions(importer, format_json_min("person", action="fall", site="yard")) == [("fall", "0")]
    assert import_actions(importer, format_json_min("person", what="fall"), "--actions-from", "what") == [("fall", "0")]
    assert import_actions(importer, format_json_min("walk", site="yard")) == [("walk", "0")]
    text = format_json_min("person", "person", action=build_geometry(1) | dict(choices=["carry", "walk"]))
    assert import_actions(importer, text) == [("", "0"), ("carry", "1"), ("walk", "1")]


@pytest.mark.parametrize(
    "text", [format_json_min("person", "person", action="fall"), format_json_min("person", what="fall")], ids=["2", "1"]
)
def test_json_min_choice_that_matches_no_track_is_rejected(text, importer):
    assert "Export the project as JSON" in importer.capture_error("json", text)


@pytest.mark.parametrize("order", [1, -1])
def test_json_min_uses_latest_annotation_of_each_task(order, importer):
    rows = json.loads(format_json_min("fall", updated_at="2025")) + json.loads(
        format_json_min("walk", updated_at="2024")
    )
    assert import_actions(importer, json.dumps(rows[::order])) == [("fall", "0")]


def test_cloud_storage_uses_latest_annotation_of_each_task(videos_path, tmp_path):
    task = dict(id=1, data=dict(video="a.mp4"))
    annotations = dict(new=dict(updated_at="2025"), old=dict(updated_at="2024"))
    annotations["withdrawn"] = dict(updated_at="2026", was_cancelled=True)
    for label, fields in annotations.items():
        (tmp_path / f"{label}.json").write_text(json.dumps(build_annotation(label, task=task, **fields)))
    assert [row[3] for row in import_and_read_rows(tmp_path / "dataset", tmp_path, "--videos", videos_path)] == ["new"]


def test_tasks_that_label_same_frame_are_rejected(importer):
    tasks = [dict(data=dict(video="a.mp4"), annotations=[build_annotation(label)]) for label in ("walk", "fall")]
    assert "two tasks label frame 0 of a.mp4" in importer.capture_error("json", json.dumps(tasks))


def test_missing_video_error_omits_url_credentials(importer):
    url = "https://me:hunter2@example.org/missing.mp4?token=hunter2"
    tasks = [dict(data=dict(video=url), annotations=[build_annotation("walk")])]
    message = importer.capture_error("json", json.dumps(tasks))
    assert "missing.mp4" in message and "hunter2" not in message


@requires_shared_data
def test_reader_imports_real_predictions(tmp_path):
    label_path = SHARED_DIRECTORY / "data/labels/label_studio_predictions.json"
    video_path = write_video(tmp_path / "people.mp4", np.zeros((35, 100, 200, 3), np.uint8))
    rows = import_and_read_rows(tmp_path / "dataset", label_path, "--videos", video_path)
    expected = sorted(
        (keyframe["frame"] - 1, round(2 * keyframe["x"], 2), round(keyframe["y"] + keyframe["height"], 2))
        for result in json.loads(label_path.read_text())[0]["result"]
        for keyframe in result["value"]["sequence"]
    )
    np.testing.assert_allclose(sorted((row[1], row[2][0], row[2][3]) for row in rows), expected, atol=0.011)
