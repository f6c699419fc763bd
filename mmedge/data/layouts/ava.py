"""AVA's layout: CSV files of boxes at whole seconds, with extracted frames, 15-minute segments or full videos."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from mmedge.data.annotations.csv_reader import Row, read_rows, read_text
from mmedge.data.annotations.schema import NO_ID, Box, KeyFrame, Labels, SplitRequest
from mmedge.utils.errors import MMEdgeError
from mmedge.video.discovery import VIDEO_SUFFIXES
from mmedge.video.random_access import FrameSource, ImageDirectorySource, VideoFileSource
from mmedge.video.reader import VideoFile

EXPECTED_FILES = "annotations/ava_{split}_v2.2.csv with rawframes/, frames/, videos_15min/ or videos/"
LABELS_PATH_TEMPLATE = "annotations/ava_{split}_v2.2.csv"
EXCLUSIONS_PATH_TEMPLATE = "annotations/ava_{split}_excluded_timestamps_v2.2.csv"
EXCLUSIONS_GLOB = "*excluded*.csv"
SCORED_LABEL_MAP = "annotations/ava_action_list_v2.2_for_activitynet_2019.pbtxt"
FPS = 30
SEGMENT_START_SECONDS = 900  # the time in the full video at which extracted frames and segments start
LABELLED_SECONDS = range(902, 1799)
_FULL_LABEL_MAP = "annotations/ava_action_list_v2.2.pbtxt"


def is_layout_present(root: Path, request: SplitRequest) -> bool:
    return (root / LABELS_PATH_TEMPLATE.format(split=request.split)).is_file()


def read_label_map(path: Path) -> dict[int, str]:
    """Return the action names by ID from a .pbtxt file, with any whitespace, quote style and field order."""
    names: dict[int, str] = {}
    for item in re.findall(r"\{([^{}]*)\}", re.sub(r"(?m)^[ \t]*#.*", "", read_text(path))):
        name_match = re.search(r"""\bname\s*:\s*(["'])(.*?)\1""", item)
        id_match = re.search(r"\b(?:label_)?id\s*:\s*(\d+)", item)
        if not name_match or not id_match:
            raise MMEdgeError(f"{path}: the entry {' '.join(item.split())!r} needs a name and an id.")
        action_id, name = int(id_match[1]), name_match[2]
        if names.setdefault(action_id, name) != name:
            raise MMEdgeError(f"{path} assigns id {action_id} to both {names[action_id]!r} and {name!r}.")
    if not names or min(names) < 1:
        raise MMEdgeError(f"{path} must list at least one action, and every id must be at least 1.")
    return names


def read_data_rows(path: Path) -> Iterator[Row]:
    """Yield the rows of `path`, skipping a title or header: leading rows with no number after the first cell."""
    rows = read_rows(path)
    for row in rows:
        if any(cell[:1].isdigit() for cell in row.cells[1:]):
            yield row
            yield from rows


def read_excluded_times(paths: Iterable[Path]) -> dict[str, list[float]]:
    """Return the excluded timestamps by video name."""
    times = defaultdict(list)
    for row in (row for path in paths for row in read_data_rows(path)):
        times[row.get_text(0)].append(row.parse_float(1, "timestamp"))
    return times


def parse_person_row(row: Row, action_ids: Collection[int]) -> tuple[Box, int, int]:
    """Return the normalized box, the action ID and the person ID of `row`."""
    if any(row.cells[8:]):
        raise row.create_error(f"the row has {len(row.cells)} cells, expected at most 8.")
    box, action = row.parse_box(2), row.parse_integer(6, "action")
    if max(box) > 1.5:
        raise row.create_error(f"the box {box} must be in fractions of the image size.")
    if action not in action_ids:
        min_id, max_id = min(action_ids), max(action_ids)
        if min_id < action < max_id:
            raise row.create_error(f"action {action} is not in the label map.")
        raise row.create_error(f"action {action} is not between {min_id} and {max_id}, the ids of the label map.")
    return box, action, row.parse_integer(7, "person") if row.get_text(7) else NO_ID


def _find_frame_source(root: Path, video: str) -> tuple[FrameSource, int, float]:
    """Return the frame source of `video`, its start time in the full video, and its duration, both in seconds."""
    for directory in ("rawframes", "frames"):
        if (root / directory / video).is_dir():
            source = ImageDirectorySource.from_directory(root / directory / video, FPS)
            return source, SEGMENT_START_SECONDS, source.frame_count / FPS
    for directory, start in (("videos_15min", SEGMENT_START_SECONDS), ("videos", 0)):
        for suffix in VIDEO_SUFFIXES:
            if (path := root / directory / f"{video}{suffix}").is_file():
                with VideoFile(path) as file:
                    duration = file.header_duration or len(file.read_frame_times()) / file.fps
                return VideoFileSource(path), start, duration
    raise MMEdgeError(f"The video {video} is missing from rawframes/, frames/, videos_15min/ and videos/ in {root}.")


def _build_key_frames(root: Path, video: str, rows: list[Row], class_count: int) -> list[KeyFrame]:
    source, start, duration = _find_frame_source(root, video)

    def create_key_frame(second: int) -> KeyFrame:
        return KeyFrame(video, source, second, max(second - start - 1 / FPS, 0))  # second 902 is the 60th frame

    frames = {second: create_key_frame(second) for second in LABELLED_SECONDS if second - start <= duration}
    for row in rows:
        second = row.parse_integer(1, "timestamp")
        if not 0 <= second - start <= duration + 1 / FPS:
            raise row.create_error(
                f"timestamp {second} is outside {source.path}, which spans {start} to {start + duration:.1f}."
            )
        if second not in frames:
            frames[second] = create_key_frame(second)
        if any(row.cells[2:]):
            box, action, person = parse_person_row(row, range(1, class_count + 1))
            frames[second].add_person(box, [action - 1], person)
    return [frames[second] for second in sorted(frames)]


def read_labels(root: Path, request: SplitRequest) -> Labels:
    label_maps = [read_label_map(path) for path in (root / _FULL_LABEL_MAP, root / SCORED_LABEL_MAP) if path.exists()]
    names = dict(enumerate(request.classes or (), start=1))
    for label_map in label_maps:
        names |= label_map
    if not label_maps:
        raise MMEdgeError(f"The label map {root / SCORED_LABEL_MAP} is missing.")
    classes = [names.get(action_id, f"action {action_id}") for action_id in range(1, max(names) + 1)]

    excluded_times = read_excluded_times(root.glob(EXCLUSIONS_PATH_TEMPLATE.format(split=request.split)))
    rows_by_video: dict[str, list[Row]] = defaultdict(list)
    for row in read_data_rows(root / LABELS_PATH_TEMPLATE.format(split=request.split)):
        rows_by_video[row.get_text(0)].append(row)
    frames = [
        frame
        for video, rows in rows_by_video.items()
        for frame in _build_key_frames(root, video, rows, len(classes))
        if frame.number not in excluded_times[video]
    ]
    scored_classes = sorted(action_id - 1 for action_id in label_maps[-1])
    return Labels(classes, frames, boxes_are_fractions=True, scored_classes=scored_classes)
