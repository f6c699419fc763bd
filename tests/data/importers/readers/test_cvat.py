"""Import of CVAT XML: frame numbering, box geometry and invalid files."""

import json

import numpy as np
import pytest
from commands import REPO, SHARED_DIRECTORY, import_and_read_rows, requires_shared_data, run_and_read_results
from label_files import SAMPLE_BOX, format_cvat_box, format_cvat_task, format_cvat_track, format_cvat_xml
from video_files import write_numbered_video, write_video, write_video_without_first_keyframe

from mmedge.video.reader import VideoFile


def format_single_box_xml(meta, box=SAMPLE_BOX, **fields):
    return format_cvat_xml(meta, format_cvat_track(format_cvat_box(box, **fields)))


def test_track_respects_start_frame_step_and_outside_flag(importer):
    boxes = (
        format_cvat_box(np.add(SAMPLE_BOX, frame - 10), frame=frame, outside=outside)
        for frame, outside in {10: 0, 16: 1, 22: 0, 25: 0}.items()
    )
    text = format_cvat_xml(format_cvat_task("a.mp4", start=10, step=3, size=8), format_cvat_track(*boxes))
    expected = [(frame, tuple(np.add(SAMPLE_BOX, frame - 10))) for frame in (10, 13, 22, 25)]
    assert [row[1:3] for row in importer.import_rows("xml", text)] == expected
    assert importer.import_frame_indices("xml", text, "--gaps", "idle") == list(range(10, 32, 3))


def test_dense_track_does_not_interpolate_deleted_frames(importer):
    boxes = (format_cvat_box(SAMPLE_BOX, frame=frame, keyframe=int(frame == 0)) for frame in (0, 1, 4))
    text = format_cvat_xml(format_cvat_task("a.mp4"), format_cvat_track(*boxes))
    assert importer.import_frame_indices("xml", text) == [0, 1, 4]


@pytest.mark.parametrize(("frames", "meta"), [((0, 1, 2, 6, 7), ""), ((2, 6), "<dumped>2025-01-01</dumped>")])
def test_deleted_frames_between_keyframes_are_unlabelled(frames, meta, importer):
    track = format_cvat_track(*(format_cvat_box(SAMPLE_BOX, frame=frame) for frame in frames))
    text = format_cvat_xml(format_cvat_task("a.mp4", size=9) + meta, track)
    assert importer.import_frame_indices("xml", text) == list(frames)
    assert importer.import_frame_indices("xml", text, "--gaps", "idle") == [0, 1, 2, 6, 7, 8]


def test_task_without_tracks_is_idle_with_gaps_idle(importer):
    tasks = format_cvat_task("a.mp4", size=1) + format_cvat_task("b.mp4", task_id=2, size=2)
    text = format_single_box_xml(f"<project><tasks>{tasks}</tasks></project>", frame=0)
    rows = importer.import_rows("xml", text, "--gaps", "idle")
    assert [(row[0], row[3]) for row in rows] == [("a.mp4", "walk"), ("b.mp4", ""), ("b.mp4", "")]


STILLS_TASK = "<task><name>a</name><mode>annotation</mode><start_frame>0</start_frame><stop_frame>3</stop_frame></task>"


def format_images(*names):
    return "".join(f'<image id="0" name="{name}">{format_cvat_box(SAMPLE_BOX, label="walk")}</image>' for name in names)


@pytest.mark.parametrize(
    "body",
    [
        format_cvat_track(*(format_cvat_box(SAMPLE_BOX, frame=frame) for frame in range(3))),
        format_images("frame_0001.jpg", "frame_0002.jpg", "frame_0003.jpg"),
        format_images("stills/a_0001.jpg", "stills/a_0002.jpg", "stills/a_0003.jpg"),
    ],
    ids=["tracks", "numbered images", "named images"],
)
def test_stills_require_extraction_rate(body, importer):
    text = format_cvat_xml(STILLS_TASK, body)
    assert importer.import_frame_indices("xml", text, "--fps", 5) == [0, 5, 10]
    assert "Pass the extraction rate" in importer.capture_error("xml", text)
    assert "past the end of a.mp4" in importer.capture_error("xml", text, "--fps", 1)


def test_stills_of_30_fps_video_require_rate_unless_numbered_as_frames(importer, tmp_path):
    video_path = write_numbered_video(tmp_path / "a.mp4", 70, fps=30)
    text = format_cvat_xml("", format_images("a_000001.jpg", "a_000031.jpg"))
    assert importer.import_frame_indices("xml", text, videos=video_path) == [0, 30]
    text = format_cvat_xml("", format_images("a_000001.jpg", "a_000002.jpg"))
    assert "Pass the extraction rate" in importer.capture_error("xml", text, "--videos", video_path)


def test_stills_in_different_directories_belong_to_different_videos(importer, tmp_path):
    for frame_count, name in enumerate(("cam1/x.mp4", "cam2/x.mp4"), start=1):
        write_numbered_video(tmp_path / "cameras" / name, frame_count)
    text = format_cvat_xml("", format_images("cam1/x_0001.jpg", "cam2/x_0001.jpg"))
    rows = importer.import_rows("xml", text, "--fps", 1, videos=tmp_path / "cameras")
    assert [row[0] for row in rows] == ["cam1/x.mp4", "cam2/x.mp4"]


def test_project_frame_offsets_accumulate_within_each_subset(importer):
    tasks = (
        format_cvat_task("b.mp4", task_id=10, start=2),
        format_cvat_task("c.mp4", task_id=11, subset="val"),
        format_cvat_task("a.mp4", task_id=9, start=4, step=2, size=5),
    )
    body = "".join(
        format_cvat_track(format_cvat_box(SAMPLE_BOX, frame=frame), task_id=task_id)
        for task_id, frame in {9: 6, 10: 14 + 3, 11: 5}.items()
    )
    rows = importer.import_rows("xml", format_cvat_xml(f"<project><tasks>{''.join(tasks)}</tasks></project>", body))
    assert [row[:2] for row in rows] == [("a.mp4", 6), ("b.mp4", 3), ("c.mp4", 5)]


def test_box_is_scaled_to_video_size_and_rotated(importer):
    def format_xml(image_size, **fields):
        return format_single_box_xml(format_cvat_task("a.mp4", image_size=image_size), frame=0, **fields)

    assert importer.import_rows("xml", format_xml((128, 96)))[0][2] == (4, 3, 12, 15)
    assert importer.import_rows("xml", format_xml((64, 48), rotation=90))[0][2] == (4, 10, 28, 26)
    assert "ignored its rotation" in importer.capture_error("xml", format_xml((48, 64)))


INVALID_FILES = {
    "frame out of range": (
        format_single_box_xml(format_cvat_task("a.mp4"), frame=10**9),
        "line 4: frame 1000000000 is outside a.mp4",
    ),
    "non-numeric coordinate": (
        format_single_box_xml(format_cvat_task("a.mp4"), ("x", 1, 2, 2), frame=0),
        "line 4: x1 is 'x'",
    ),
    "no video name": (format_single_box_xml("", frame=0), "does not name its video"),
    "no extraction rate": (format_cvat_xml("", '<image id="0" name="a_000001.jpg"/>'), "Pass the extraction rate"),
}


@pytest.mark.parametrize(("text", "message"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_reader_rejects_invalid_annotations(importer, text, message):
    assert message in importer.capture_error("xml", text)


def test_frame_numbers_count_only_decodable_frames(importer, tmp_path):
    video_path = write_video_without_first_keyframe(tmp_path)
    with VideoFile(video_path) as video:
        frame_indices = [frame.number for frame in video]
    assert frame_indices[0] > 0
    text = format_single_box_xml("", frame=2)
    assert importer.import_frame_indices("xml", text, videos=video_path) == [frame_indices[2]]


def test_exported_predictions_round_trip(tmp_path):
    video_path = REPO / "demo/walkers.mp4"
    xml_path = tmp_path / "predictions.xml"
    options = "--cvat", xml_path, "--threshold", 0.4, "--backend", "openvino", "--precision", "fp32"
    expected_rows = [
        (video_path.name, result["frame"], tuple(person["box"]), action, str(person["id"]))
        for result in run_and_read_results(tmp_path, video_path, *options)
        for person in result["people"]
        for action in person["actions"] or [""]
    ]
    actions = {row[3] for row in expected_rows}
    assert len(actions) > 2 and len({row[4] for row in expected_rows}) > 2
    rows = import_and_read_rows(tmp_path / "dataset", xml_path, "--videos", video_path.parent)
    assert sorted(rows) == sorted(expected_rows)
    (label,) = json.loads((tmp_path / "predictions.labels.json").read_text())
    assert actions - {""} <= {attribute["name"] for attribute in label["attributes"]}


@requires_shared_data
def test_reader_imports_real_export(tmp_path):
    write_video(tmp_path / "t.mp4", np.zeros((20, 40, 50, 3), np.uint8))
    label_path = SHARED_DIRECTORY / "data/labels/cvat_task_with_step.xml"
    rows = import_and_read_rows(tmp_path / "dataset", label_path, "--videos", tmp_path)
    assert rows == [("t.mp4", 10, (6, 8, 20, 10), "II", "0")]
