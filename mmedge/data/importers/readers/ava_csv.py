"""Reader for AVA-style CSV files, whose action IDs refer to a label map."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmedge.data.annotations.box_table import BOX_COLUMNS, FRAME_COLUMN, LINE_COLUMN, NO_ACTION, NO_BOX, TableBuilder
from mmedge.data.annotations.csv_reader import CSV_SUFFIXES, create_line_error, unescape_formula
from mmedge.data.annotations.schema import NO_ID
from mmedge.data.annotations.split_lists import infer_split_from_path
from mmedge.data.importers.context import ImportContext, VideoLabels
from mmedge.data.importers.video_index import normalize_video_path
from mmedge.data.layouts import ava, boxes_csv
from mmedge.utils.errors import MMEdgeError
from mmedge.video.probe import VideoInfo

SUFFIXES = CSV_SUFFIXES


def matches_file(path: Path, context: ImportContext) -> bool:
    """Match every CSV file, because the format has no header by which to identify it."""
    return path.suffix.lower() in SUFFIXES


def read_video_labels(path: Path, context: ImportContext) -> Iterator[VideoLabels]:
    action_names = _read_action_names(path, context)
    if infer_split_from_path(path) == "test" and not any(any(row.cells[2:]) for row in ava.read_data_rows(path)):
        context.add_note(f"{path} is skipped: it lists test frames without their labels.")
        return
    excluded_timestamps: dict[str | None, list[float]] = defaultdict(list)
    for reference, times in ava.read_excluded_times(path.parent.glob(ava.EXCLUSIONS_GLOB)).items():
        excluded_timestamps[context.video_index.find_video(unescape_formula(reference))] += times
    for video_name, table in _read_timestamp_tables(path, action_names, context).items():
        video = context.get_video_info(video_name)
        rate, origin = _infer_time_base(table, video, path, context.fps)
        if origin:
            context.add_note(f"{path}: times from 902 to 1798 are read as AVA's timestamps. --fps 1 overrides this.")
        timestamps = table[:, FRAME_COLUMN]
        exclusions = excluded_timestamps[video_name]
        reviewed_timestamps = np.setdiff1d(np.arange(timestamps.min(), timestamps.max() + 1), exclusions)
        table = table[~np.isin(timestamps, exclusions)]
        table[:, FRAME_COLUMN] = video.get_frame_indices(table[:, FRAME_COLUMN] / rate - origin)
        table[:, BOX_COLUMNS] *= video.size * 2
        yield VideoLabels(video_name, table, video.get_frame_indices(reviewed_timestamps / rate - origin))


def _read_timestamp_tables(path: Path, action_names: dict[int, str], context: ImportContext) -> dict[str, np.ndarray]:
    """Return a table per available video, with timestamps in its frame column and with normalized boxes."""
    builders: dict[str, TableBuilder] = defaultdict(TableBuilder)
    video_names: dict[str, str | None] = {}
    for row in ava.read_data_rows(path):
        if (reference := unescape_formula(row.get_text(0))) not in video_names:
            if not reference:
                raise row.create_error("the video column is empty.")
            video_names[reference] = context.resolve_video_name(normalize_video_path(reference), path, row.line_number)
        if (video_name := video_names[reference]) is None:
            continue
        builder = builders[video_name]
        timestamp = row.parse_float(1, "timestamp")
        if any(row.cells[2:]):
            box, action_id, person_id = ava.parse_person_row(row, action_names)
            action_index = context.actions.get_or_add_index(action_names[action_id])
            builder.add_row(timestamp, box, action_index, max(person_id, NO_ID), row.line_number)
        else:
            builder.add_row(timestamp, NO_BOX, NO_ACTION, NO_ID, row.line_number)
    return {video_name: builder.to_array() for video_name, builder in builders.items()}


def _read_action_names(path: Path, context: ImportContext) -> dict[int, str]:
    """Return the action names by ID. Label maps are merged, because AVA has two, one a subset of the other."""
    action_names: dict[int, str] = {}
    for label_map_path in [context.label_map] if context.label_map else sorted(path.parent.glob("*.pbtxt")):
        for action_id, name in ava.read_label_map(label_map_path).items():
            if action_names.setdefault(action_id, name) != name:
                raise MMEdgeError(
                    f"The label maps beside {path} conflict on action {action_id}. Select one with --label-map."
                )
    if not action_names:
        raise MMEdgeError(
            f"{path} has no header row with the columns {', '.join(boxes_csv.COLUMNS)}. "
            "If it is AVA-style, pass its label map as --label-map."
        )
    return action_names


def _infer_time_base(table: np.ndarray, video: VideoInfo, path: Path, fps: float | None) -> tuple[float, float]:
    """Return the number of timestamp units per second, and the time in seconds at which `video` starts."""
    timestamps = table[:, FRAME_COLUMN]
    rate = fps or 1
    origin = 0.0
    if fps is None and np.isin(timestamps, ava.LABELLED_SECONDS).all():
        origin = (ava.SEGMENT_START_SECONDS if timestamps.max() > video.duration else 0) + 1 / ava.FPS
    elif abs(rate / video.fps - 1) < 2e-4:  # a rounded rate, such as 29.97 for 30000 / 1001
        rate = video.fps
    times = timestamps / rate - origin
    if len(invalid_rows := table[(times < 0) | (times > video.duration + 1e-6)]):
        message = (
            f"timestamp {invalid_rows[0, FRAME_COLUMN]:g} is outside {video.path.name}, "
            f"whose duration is {video.duration:.1f} seconds."
        )
        hint = "" if fps else " If the column contains frame indices, pass their rate as --fps."
        raise create_line_error(path, int(invalid_rows[0, LINE_COLUMN]), message + hint)
    return rate, origin
