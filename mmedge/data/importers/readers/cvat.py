"""Reader for CVAT XML 1.1: the export of a task, a job or a project, "for video" or "for images"."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from mmedge.data.annotations.box_table import (
    BOX_COLUMNS,
    FRAME_COLUMN,
    NO_ACTION,
    NO_BOX,
    TableBuilder,
    has_box,
)
from mmedge.data.annotations.csv_reader import Row, create_frame_range_error, create_line_error
from mmedge.data.annotations.schema import NO_ID
from mmedge.data.importers.context import ImportContext, VideoLabels
from mmedge.data.importers.interpolation import Keyframes, add_track, compute_axis_aligned_box, merge_person_tracks
from mmedge.data.importers.readers.action_resolver import ActionResolver, is_checkbox_value, is_person_label
from mmedge.data.importers.readers.cvat_stills import infer_extraction_rate, map_stills_to_frames
from mmedge.data.importers.readers.cvat_tasks import Task, parse_tasks
from mmedge.data.importers.xml_reader import Element, ParsedElement, iterate_elements
from mmedge.utils.errors import MMEdgeError
from mmedge.video.probe import VideoInfo

SUFFIXES = (".xml", ".zip")
_TRUE_VALUES = ("1", "true")
_IMAGE_NAME_PATTERN = re.compile(r"(?P<video>.+)_(?P<number>\d{1,9})")
# The `source` of a track from `mmedge run --cvat`: as written, after an edit, and after an upload to a recent CVAT.
_PREDICTED_TRACK_SOURCES = ("auto", "semi-auto", "file")
_MAX_STILL_COUNT = 10_000_000


class _Box(NamedTuple):
    frame: int
    coordinates: Sequence[float]
    actions: tuple[int, ...]
    is_outside: bool
    is_keyframe: bool
    line_number: int


@dataclass
class _VideoAnnotations:
    """The annotations of one video in one task. The frame column holds CVAT's frame numbers."""

    name: str
    video: VideoInfo
    task: Task
    has_stills: bool  # the frame numbers count images that were extracted from the video
    has_predictions: bool = False  # a model labelled every frame, so the frames without a box are idle
    deleted_frames: set[int] = field(default_factory=set)
    builder: TableBuilder = field(default_factory=TableBuilder)
    person_ids: dict[object, int] = field(default_factory=dict)

    @property
    def frame_limit(self) -> int:
        """The exclusive upper bound of frame numbers."""
        return _MAX_STILL_COUNT if self.has_stills else len(self.video.decodable_frame_indices)

    def get_person_id(self, track_id: object) -> int:
        return NO_ID if track_id is None else self.person_ids.setdefault(track_id, len(self.person_ids))


class _CvatParser:
    """Accumulates the annotations of one file from its elements, each of which follows its children."""

    def __init__(self, path: Path, context: ImportContext) -> None:
        self.action_resolver = ActionResolver(context)
        self.annotations: dict[tuple[Task, str], _VideoAnnotations | None] = {}  # None for a skipped video
        self.ignored_tags: set[str] = set()
        self._path = path
        self._context = context
        self._tasks: dict[str | None, Task] = {None: Task()}
        self._is_cvat_export = False  # as opposed to a file that a script wrote
        # The children that have been read of the current <image> or <track>.
        self._image_boxes: list[ParsedElement] = []
        self._track_boxes: list[_Box] = []
        self._track_attributes: dict[str, str] = {}

    def process_element(self, parsed: ParsedElement) -> None:
        element, parent, line_number = parsed
        tag, parent_tag = element.tag, parent.tag
        if parent_tag == "track" and tag == "box":
            self._track_attributes |= _parse_attributes(element[:])
            box = self._parse_box(parsed, parent.get("label", ""), self._track_attributes, element.get("frame", ""))
            self._track_boxes.append(box)
        elif parent_tag == "track" and tag == "attribute":
            self._track_attributes |= _parse_attributes([element])
        elif parent_tag == "image" and tag == "box":
            self._image_boxes.append(parsed)
        elif tag == "meta":
            self._tasks = parse_tasks(element, self._path, line_number)
            self._is_cvat_export = element.find("dumped") is not None
            if self._context.gaps == "idle":  # a task without tracks is idle throughout
                for task in self._tasks.values():
                    if task.stop is not None and not task.has_stills:
                        self._get_video_annotations(task, line_number)
            self.action_resolver.register_attributes(element.iter("attribute"))
        elif parent_tag in ("track", "image"):
            self.ignored_tags.add(tag)
        elif tag == "track":
            if self._track_boxes and (annotations := self._get_video_annotations(self._get_task(parsed), line_number)):
                self._add_track(annotations, element)
            self._track_boxes = []
            self._track_attributes = {}
        elif tag == "image":
            self._add_image(parsed)
            self._image_boxes = []

    def _parse_box(self, parsed: ParsedElement, label: str, attributes: dict[str, str], frame_text: str) -> _Box:
        get_field = parsed.element.get
        cells = [frame_text, get_field("xtl", ""), get_field("ytl", ""), get_field("xbr", ""), get_field("ybr", "")]
        row = Row(self._path, parsed.line_number, cells)
        box: Sequence[float] = row.parse_box(1)
        if rotation_text := get_field("rotation"):
            degrees = Row(self._path, parsed.line_number, [rotation_text]).parse_float(0, "rotation")
            box = compute_axis_aligned_box(box, degrees, pivot=((box[0] + box[2]) / 2, (box[1] + box[3]) / 2))
        is_outside = get_field("outside", "0").lower() in _TRUE_VALUES
        is_keyframe = get_field("keyframe", "1").lower() in _TRUE_VALUES
        actions = () if is_outside else self.action_resolver.resolve_actions(label, tuple(attributes.items()))
        return _Box(row.parse_integer(0, "frame"), box, actions, is_outside, is_keyframe, parsed.line_number)

    def _get_task(self, parsed: ParsedElement) -> Task:
        if len(self._tasks) == 1:
            return next(iter(self._tasks.values()))
        if (task_id := parsed.element.get("task_id")) not in self._tasks:
            raise create_line_error(self._path, parsed.line_number, f"task_id {task_id} is not a task of this project.")
        return self._tasks[task_id]

    def _get_video_annotations(self, task: Task, line_number: int, image_source: str = "") -> _VideoAnnotations | None:
        """Return the annotations of the video of `task`, or of `image_source`, the video named by an image's name."""
        key, context = (task, image_source), self._context
        if key not in self.annotations:
            source = "" if task.has_stills else task.source
            if reference := image_source or source or (task.name if len(self._tasks) > 1 else ""):
                name = context.resolve_video_name(
                    reference, self._path, line_number, is_directory_optional=bool(image_source)
                )
            else:
                name = context.infer_video_name(self._path, task.name)
            has_stills = task.has_stills or bool(image_source)
            self.annotations[key] = (
                _VideoAnnotations(name, context.get_video_info(name), task, has_stills) if name else None
            )
        return self.annotations[key]

    def _is_predicted_track(self, track: Element) -> bool:
        """Return whether the current `track` has the form that `mmedge run --cvat` writes."""
        return (
            track.get("source") in _PREDICTED_TRACK_SOURCES
            and is_person_label(track.get("label", ""))
            and bool(self._track_attributes)
            and all(map(is_checkbox_value, self._track_attributes.values()))
            and all(box.is_keyframe for box in self._track_boxes)
        )

    def _is_dense_track(self, boxes: list[_Box], step: int) -> bool:
        """Return whether the sorted `boxes` list every frame, as in CVAT's exports, rather than only keyframes."""
        steps = [second.frame - first.frame for first, second in pairwise(boxes) if not first.is_outside]
        return self._is_cvat_export or not all(box.is_keyframe for box in boxes) or steps.count(step) > len(steps) / 2

    def _add_track(self, annotations: _VideoAnnotations, track: Element) -> None:
        task, frame_count = annotations.task, annotations.frame_limit
        boxes_by_frame = {box.frame - task.offset: box for box in self._track_boxes}
        for frame, box in boxes_by_frame.items():
            if not 0 <= frame < frame_count + (task.step if box.is_outside else 0):
                raise self._create_out_of_range_error(annotations, frame, box.line_number)
        box_frames = np.array(sorted(boxes_by_frame))
        boxes = [boxes_by_frame[frame] for frame in box_frames.tolist()]
        is_visible = np.array([not box.is_outside for box in boxes])
        annotations.has_predictions |= self._is_predicted_track(track)
        gap_frames = np.setdiff1d(np.arange(box_frames[0], box_frames[-1], task.step), box_frames)
        gap_frames = gap_frames[is_visible[np.searchsorted(box_frames, gap_frames) - 1]]
        frames = box_frames
        if self._is_dense_track(boxes, task.step):
            annotations.deleted_frames.update(gap_frames.tolist())
        elif len(gap_frames):
            self._context.add_note(f"{self._path}: tracks that have only keyframes are interpolated.")
            frames = np.union1d(box_frames, gap_frames)
        keyframes = Keyframes(box_frames, np.array([box.coordinates for box in boxes]), is_visible, is_visible)
        times = np.arange(box_frames[-1] + 1)
        frames, coordinates, box_indices = keyframes.interpolate_boxes(frames[frames < frame_count], times)
        indices_by_actions = defaultdict(list)
        for index, box_index in enumerate(box_indices.tolist()):
            indices_by_actions[boxes[box_index].actions].append(index)
        person_id = annotations.get_person_id(len(annotations.person_ids))  # the id of a <track> is only a counter
        for actions, indices in indices_by_actions.items():
            add_track(annotations.builder, frames[indices], coordinates[indices], actions, person_id)

    def _add_image(self, parsed: ParsedElement) -> None:
        image, _, line_number = parsed
        task = self._get_task(parsed)
        image_name = image.get("name", "")
        image_path = PurePosixPath(image_name.replace("\\", "/"))
        name_match = _IMAGE_NAME_PATTERN.fullmatch(image_path.stem)
        image_source = _get_image_source(image_path.parent, name_match["video"], task) if name_match else ""
        if not name_match and not task.source:
            message = f"an image name must be of the form frame_000031 or VIDEO_000031.jpg, got {image_name!r}."
            raise create_line_error(self._path, line_number, message)
        if not (annotations := self._get_video_annotations(task, line_number, image_source)):
            return
        frame_text = name_match["number"] if name_match else image.get("id", "")
        row = Row(self._path, line_number, [frame_text, image.get("width", "0"), image.get("height", "0")])
        frame = row.parse_integer(0, "id") - (0 if name_match and annotations.has_stills else task.offset)
        if not 0 <= frame < annotations.frame_limit:
            raise self._create_out_of_range_error(annotations, frame, line_number)
        annotations.builder.add_row(frame, NO_BOX, NO_ACTION, NO_ID, line_number)
        # If the task has a size, build_video_labels scales the boxes.
        image_size = None if task.size else (row.parse_integer(1, "width"), row.parse_integer(2, "height"))
        scale = self._compute_box_scale(annotations, image_size)
        for parsed_box in self._image_boxes:
            attributes = _parse_attributes(parsed_box.element[:])
            box = self._parse_box(parsed_box, parsed_box.element.get("label", ""), attributes, frame_text="0")
            coordinates = [value * factor for value, factor in zip(box.coordinates, scale * 2, strict=True)]
            person_id = annotations.get_person_id(parsed_box.element.get("track_id", attributes.get("track_id")))
            for action in () if box.is_outside else box.actions or [NO_ACTION]:
                annotations.builder.add_row(frame, coordinates, action, person_id, box.line_number)

    def _create_out_of_range_error(self, annotations: _VideoAnnotations, frame: int, line_number: int) -> MMEdgeError:
        frame_count = len(annotations.video.decodable_frame_indices)
        return create_frame_range_error(self._path, line_number, frame, annotations.name, frame_count)

    def _compute_box_scale(
        self, annotations: _VideoAnnotations, labelled_size: tuple[int, int] | None
    ) -> tuple[float, float]:
        """Return the x and y factors from `labelled_size` to the size of the video."""
        video_size = annotations.video.size
        if not labelled_size or min(labelled_size) <= 0 or labelled_size == video_size:
            return 1, 1
        mismatch = "{} was labelled at {}x{} and is {}x{}".format(annotations.name, *labelled_size, *video_size)
        if (labelled_size[0] - labelled_size[1]) * (video_size[0] - video_size[1]) < 0:
            raise MMEdgeError(f"{self._path}: {mismatch}. CVAT ignored its rotation; label an upright copy.")
        self._context.add_note(f"{mismatch}, so its boxes are scaled.")
        return video_size[0] / labelled_size[0], video_size[1] / labelled_size[1]

    def build_video_labels(self, annotations: _VideoAnnotations) -> VideoLabels:
        """Convert `annotations` to the frame indices and pixels of the video."""
        table = annotations.builder.to_array()
        task, video = annotations.task, annotations.video
        is_box_row = has_box(table)
        has_images = not is_box_row.all()
        if has_images:
            reviewed_numbers = np.unique(table[~is_box_row, FRAME_COLUMN])  # CVAT lists images that nobody viewed
        else:
            stop = table[:, FRAME_COLUMN].max(initial=0) if annotations.has_stills else annotations.frame_limit
            stop = min((stop if task.stop is None else task.stop) + 1, annotations.frame_limit)
            reviewed_numbers = np.arange(max(task.start, 0), stop, task.step)
        reviewed_numbers = np.setdiff1d(reviewed_numbers, list(annotations.deleted_frames))
        table = table[is_box_row]
        numbers = np.concatenate([table[:, FRAME_COLUMN], reviewed_numbers]).astype(int)
        if annotations.has_stills and len(numbers):
            numbers -= min(numbers.min(), 1) if has_images else 0  # image names usually count from 1
            rate = self._context.fps or infer_extraction_rate(np.unique(numbers), video, self._path)
            frames = map_stills_to_frames(numbers, rate, video, self._path)
        else:
            frames = video.decodable_frame_indices[numbers]
        table[:, FRAME_COLUMN], reviewed_frames = np.split(frames, [len(table)])
        table[:, BOX_COLUMNS] *= self._compute_box_scale(annotations, task.size) * 2
        if self.action_resolver.uses_labels_as_actions:
            table = merge_person_tracks(table)
        return VideoLabels(
            annotations.name,
            table,
            reviewed_frames,
            is_exhaustive=annotations.has_predictions,
            may_overlap=task.is_job,
            split=task.split,
        )


def _get_image_source(directory: PurePosixPath, prefix: str, task: Task) -> str:
    """Return the reference to the video of the image `directory`/`prefix`_NUMBER, or "" for the video of `task`."""
    if prefix == "frame":
        return directory.as_posix() if task.has_stills and directory.name else ""
    return (directory if directory.name == prefix else directory / prefix).as_posix()


def _parse_attributes(children: list[Element]) -> dict[str, str]:
    """Return the <attribute> values by name. In lxml, slicing an element is faster than iterating over it."""
    return {child.get("name", ""): (child.text or "").strip() for child in children if child.tag == "attribute"}


def matches_file(path: Path, context: ImportContext) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_video_labels(path: Path, context: ImportContext) -> Iterator[VideoLabels]:
    parser = _CvatParser(path, context)
    for parsed in iterate_elements(path, root_tag="annotations", container_tags=("track", "image")):
        parser.process_element(parsed)
    has_boxes = any(annotations and len(annotations.builder.to_array()) for annotations in parser.annotations.values())
    if has_boxes and (missing_attributes := parser.action_resolver.missing_attributes):
        raise MMEdgeError(f"{path}: no box has the attribute {missing_attributes[0]!r}, which --actions-from names.")
    if not parser.annotations:
        context.add_note(f"{path} has no box. If its video contains no action, pass --gaps idle.")
    if parser.ignored_tags:
        context.add_note(f"{path}: only boxes are read. Ignored elements: {', '.join(sorted(parser.ignored_tags))}.")
    yield from map(parser.build_video_labels, filter(None, parser.annotations.values()))
