"""mmedge's native layout: `boxes.csv`, a list of videos per split, and the video files."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from mmedge.data.annotations.box_table import (
    ACTION_COLUMN,
    BOX_COLUMNS,
    FRAME_COLUMN,
    LINE_COLUMN,
    NO_ACTION,
    NO_BOX,
    PERSON_COLUMN,
    ActionVocabulary,
    TableBuilder,
)
from mmedge.data.annotations.csv_reader import (
    Row,
    create_frame_range_error,
    create_line_error,
    escape_formula,
    read_rows,
    unescape_formula,
)
from mmedge.data.annotations.schema import NO_ID, KeyFrame, Labels, SplitRequest
from mmedge.data.annotations.split_lists import get_video_directory, read_split_list
from mmedge.formats.versions import FORMAT_VERSIONS, read_json
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.file_signature import get_file_signature
from mmedge.utils.name_matching import build_name_index, normalize_name
from mmedge.video.probe import VideoInfo, probe_video
from mmedge.video.random_access import VideoFileSource

LABELS_FILE = "boxes.csv"
_VERSION_FILE = "mmedge-dataset.json"
COLUMNS = ("video", "frame", "x1", "y1", "x2", "y2", "action", "person")
EXPECTED_FILES = "boxes.csv, {split}.txt and videos/"


def is_layout_present(root: Path, request: SplitRequest) -> bool:
    return (root / LABELS_FILE).is_file()


def is_header(row: Row) -> bool:
    """Return whether `row` names all of COLUMNS, of which only `person` is optional."""
    return set(COLUMNS[:-1]) <= {cell.lower() for cell in row.cells}


def _read_data_rows(path: Path) -> Iterator[Row]:
    """Yield the rows after the header, with their cells in the order of COLUMNS."""
    rows = read_rows(path)
    if (header := next(filter(is_header, rows), None)) is None:
        raise MMEdgeError(f"{path} has no header row with the columns {', '.join(COLUMNS)}.")
    names = [cell.lower() for cell in header.cells]
    if duplicates := [name for name in COLUMNS if names.count(name) > 1]:
        raise header.create_error(f"there are two columns named {duplicates[0]}.")
    columns = [names.index(name) for name in COLUMNS if name in names]
    for row in rows:
        if any(row.cells[len(names) :]):
            raise row.create_error(f"the row has {len(row.cells)} cells, and the header has {len(names)}.")
        if not (row.cells[0].lower() == names[0] and is_header(row)):  # concatenated files repeat the header
            yield Row(path, row.line_number, [row.get_text(column) for column in columns])


def write_version(root: Path) -> None:
    (root / _VERSION_FILE).write_text(json.dumps(dict(format_version=FORMAT_VERSIONS["dataset"])) + "\n")


def read_tables(
    path: Path, actions: ActionVocabulary, resolve_name: Callable[[str, int], str | None] = lambda name, _: name
) -> dict[str, np.ndarray]:
    """Return a table per video, and add new actions to `actions`. Person IDs are assigned in order of appearance.

    `resolve_name` maps each distinct video cell and its first line number to a video name, or to None to skip its rows.
    """
    if (version_path := path.with_name(_VERSION_FILE)).exists():  # optional in a manually created dataset
        read_json("dataset", version_path, dict)
    builders: dict[str, TableBuilder] = defaultdict(TableBuilder)
    person_ids: dict[str, dict[str, int]] = defaultdict(dict)
    video_names: dict[str, str | None] = {}
    for row in _read_data_rows(path):
        reference = unescape_formula(row.get_text(0)).replace("\\", "/")
        action, person = row.get_text(6), row.get_text(7)
        if not reference:
            raise row.create_error("the video column is empty.")
        if reference not in video_names:
            video_names[reference] = resolve_name(reference, row.line_number)
        if (video := video_names[reference]) is None:
            continue
        has_box = any(row.cells[2:6])
        if action and not has_box:
            raise row.create_error(f"the action {action!r} has no box. Leave both empty to mark an idle frame.")
        ids_by_person = person_ids[video]
        builders[video].add_row(
            row.parse_integer(1, "frame"),
            row.parse_box(2) if has_box else NO_BOX,
            actions.get_or_add_index(unescape_formula(action)),
            NO_ID if person in ("", "-1") or not has_box else ids_by_person.setdefault(person, len(ids_by_person)),
            row.line_number,
        )
    return {video: builder.to_array() for video, builder in builders.items()}


@lru_cache(maxsize=1)
def _read_tables_cached(path: Path, *cache_key: object) -> tuple[dict[str, np.ndarray], ActionVocabulary]:
    tables = read_tables(path, actions := ActionVocabulary())
    for table in tables.values():
        table.flags.writeable = False
    return tables, actions


def load_dataset_tables(root: Path) -> tuple[dict[str, np.ndarray], ActionVocabulary]:
    """Return the tables and actions of the dataset in `root`.

    The result is cached and shared by training, validation and the data check, so it must not be modified.
    """
    return _read_tables_cached(
        root / LABELS_FILE,
        root.resolve(),
        get_file_signature(root / LABELS_FILE),
        get_file_signature(root / _VERSION_FILE),
    )


def write_tables(path: Path, tables: Mapping[str, np.ndarray], actions: ActionVocabulary) -> None:
    names = dict(enumerate(map(escape_formula, actions.names))) | {NO_ACTION: ""}
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        for video, table in tables.items():
            video_cell = escape_formula(video)
            for row in map(np.ndarray.tolist, table):
                box = ("" if math.isnan(value) else f"{value:g}" for value in row[BOX_COLUMNS])
                person = "" if row[PERSON_COLUMN] == NO_ID else int(row[PERSON_COLUMN])
                writer.writerow((video_cell, int(row[FRAME_COLUMN]), *box, names[row[ACTION_COLUMN]], person))


def check_frames(label_path: Path, name: str, table: np.ndarray, video: VideoInfo) -> None:
    """Raise MMEdgeError if `table`, read from `label_path`, refers to a frame that `video` does not have."""
    frame_count = len(video.times)
    if len(invalid_rows := table[(table[:, FRAME_COLUMN] < 0) | (table[:, FRAME_COLUMN] >= frame_count)]):
        row = invalid_rows[0]
        raise create_frame_range_error(label_path, int(row[LINE_COLUMN]), int(row[FRAME_COLUMN]), name, frame_count)


def _build_key_frames(
    name: str, video: VideoInfo, table: np.ndarray, class_indices: Mapping[int, list[int]]
) -> list[KeyFrame]:
    """Convert `table`. `class_indices` maps each value of its action column to zero or one class indices."""
    source = VideoFileSource(video.path)
    frame_indices = np.unique(table[:, FRAME_COLUMN]).astype(int).tolist()
    frames = {index: KeyFrame(name, source, index, float(video.times[index])) for index in frame_indices}
    for row in map(np.ndarray.tolist, table):
        if not math.isnan(row[BOX_COLUMNS.start]):
            frame = frames[row[FRAME_COLUMN]]
            frame.add_person(tuple(row[BOX_COLUMNS]), class_indices[row[ACTION_COLUMN]], int(row[PERSON_COLUMN]))
    return list(frames.values())


def get_video_table(tables: Mapping[str, np.ndarray], split: str, name: str) -> np.ndarray:
    if name not in tables:
        raise MMEdgeError(f"The {split} list names {name}, which has no row in {LABELS_FILE}.")
    return tables[name]


def iterate_split_tables(root: Path, split: str, fold: int) -> Iterator[tuple[str, VideoInfo, np.ndarray]]:
    tables, _ = load_dataset_tables(root)
    for name in read_split_list(root, split, fold):
        table = get_video_table(tables, split, name)
        video = probe_video(get_video_directory(root) / name)
        check_frames(root / LABELS_FILE, name, table, video)
        yield name, video, table


def read_labels(root: Path, request: SplitRequest) -> Labels:
    return read_split_labels(root, request.split, request.fold, request.classes)


def read_split_labels(root: Path, split: str, fold: int = 1, classes: list[str] | None = None) -> Labels:
    _, actions = load_dataset_tables(root)
    classes = classes or actions.get_sorted_names()  # from all splits, so that their class indices agree
    indices_by_name = build_name_index(classes)
    normalized_names = map(normalize_name, actions.names)
    class_indices = {
        index: [indices_by_name[name]] for index, name in enumerate(normalized_names) if name in indices_by_name
    }
    class_indices[NO_ACTION] = []

    frames = []
    for name, video, table in iterate_split_tables(root, split, fold):
        if len(unknown_rows := table[~np.isin(table[:, ACTION_COLUMN], list(class_indices))]):
            action = actions.names[int(unknown_rows[0, ACTION_COLUMN])]
            message = f"the action {action!r} is not among the config's classes."
            raise create_line_error(root / LABELS_FILE, int(unknown_rows[0, LINE_COLUMN]), message)
        frames += _build_key_frames(name, video, table, class_indices)
    return Labels(classes, frames)
