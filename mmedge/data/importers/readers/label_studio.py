"""Reader for Label Studio's video rectangles: a JSON or JSON-MIN export, a single task, or a model's predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from mmedge.core.scheduler import TIMESTAMP_TOLERANCE_SECONDS
from mmedge.data.annotations.box_table import TableBuilder
from mmedge.data.importers.context import ImportContext, VideoLabels
from mmedge.data.importers.interpolation import Keyframes, add_track, compute_axis_aligned_box, merge_person_tracks
from mmedge.data.importers.readers.action_resolver import ActionResolver, is_empty_value, is_person_label
from mmedge.data.importers.readers.label_studio_tasks import Result, ResultValue, read_tasks
from mmedge.utils.errors import MMEdgeError
from mmedge.video.probe import VideoInfo

SUFFIXES = (".json",)
_EDITOR_OFFSET_SECONDS = 0.002  # the editor displays frame n at (n - 1) / rate plus this offset
_DURATION_TOLERANCE_SECONDS = 1.0  # an audio track that is longer than the video extends the timeline


@dataclass
class _Region:
    track: ResultValue
    labels: list[str] = field(default_factory=list)
    choices: list[tuple[str, str]] = field(default_factory=list)  # (control name, value) pairs


def _get_choices(result: Result) -> list[tuple[str, str]]:
    values = [*result.value.choices, *(node_path[-1] for node_path in result.value.taxonomy if node_path)]
    return [(result.from_name, value) for value in values if not is_empty_value(value)]


class _RegionParser:
    """Groups the results of each task in one file into regions, and resolves their actions."""

    def __init__(self, path: Path, results: list[Result], context: ImportContext) -> None:
        """`results` are those of all tasks in `path`."""
        self._path = path
        self._context = context
        self._resolver = ActionResolver(context)
        self._has_selected_labels = bool(context.actions_from) and self._resolver.is_action_attribute("label")
        self._has_selected_controls = bool(context.actions_from) and any(
            self._resolver.is_action_attribute(result.from_name) for result in results if _get_choices(result)
        )

    def parse_regions(self, results: list[Result], video_name: str) -> list[_Region]:
        keys = [object() if result.id is None else result.id for result in results]
        regions: dict[object, _Region] = {}
        for key, result in zip(keys, results, strict=True):
            if result.value.sequence:
                regions.setdefault(key, _Region(result.value))
        unattached_results = []
        for key, result in zip(keys, results, strict=True):
            if key in regions and not result.value.ranges:
                regions[key].labels += result.value.labels or []
                regions[key].choices += _get_choices(result)
            else:
                unattached_results.append(result)
        self._attach_results(unattached_results, list(regions.values()), f"{self._path}, video {video_name}")
        return list(regions.values())

    def _attach_results(self, results: list[Result], regions: list[_Region], location: str) -> None:
        """Add the actions in `results`, which belong to no region, to the only region, or raise MMEdgeError."""
        is_action_control, actions_from = self._resolver.is_action_attribute, self._context.actions_from
        ignored_choices = []
        for result in results:
            name, choices = result.from_name, _get_choices(result)
            if result.value.ranges and (not actions_from or is_action_control(name)):
                raise MMEdgeError(
                    f"{location}: timeline labels have no boxes and cannot be imported. Label the actions on video "
                    "rectangles, or pass --actions-from label to import only the rectangles."
                )
            if not choices or not is_action_control(name):
                ignored_choices += choices
                self._context.add_note(f"{self._path}: {name or result.type!r} has no video rectangle and is ignored.")
            elif len(regions) == 1:
                regions[0].choices += choices
            else:
                raise _create_unmatched_choice_error(location, name)
        if ignored_choices and regions and not actions_from and not any(map(self.resolve_action_names, regions)):
            raise _create_unmatched_choice_error(location, ignored_choices[0][0])

    def resolve_action_names(self, region: _Region) -> list[str]:
        """Return the choices of `region` that are actions, and its labels other than those such as `person`."""
        names = self._resolver.resolve_person_attributes(tuple(region.choices))
        if self._has_selected_labels:
            return names + region.labels
        if self._has_selected_controls:
            return names
        for label in region.labels:
            if not is_person_label(label):
                if names and region.choices:
                    self._context.add_note(f"The label {label!r} is read as an action. --actions-from overrides this.")
                names.append(label)
            elif not self._context.actions_from:
                self._context.fallback_action = label
        return names


def _create_unmatched_choice_error(location: str, control_name: str) -> MMEdgeError:
    return MMEdgeError(
        f"{location}: the value of {control_name!r} cannot be matched to a track. Export the project as JSON rather "
        "than JSON-MIN, with the action as a per-region choice, or select the actions with --actions-from."
    )


def _infer_frame_rate(track: ResultValue, path: Path) -> float:
    """Return the project's frame rate. Interpolated keyframes are ignored, because their times are rounded."""
    manual_keyframes = [keyframe for keyframe in track.sequence if (keyframe.time or 0) > 0 and not keyframe.auto]
    if manual_keyframes:
        last = max(manual_keyframes, key=lambda keyframe: keyframe.frame)
        return last.frame / (last.time or 1)
    if min(track.frames_count or 0, track.duration or 0) > 0:
        return (track.frames_count or 1) / (track.duration or 1)
    raise MMEdgeError(f"{path} does not specify its frame rate. Pass the project's frameRate as --fps.")


def _build_keyframes(track: ResultValue, rate: float, video: VideoInfo, path: Path) -> Keyframes:
    keyframes = sorted(track.sequence, key=lambda keyframe: keyframe.frame)
    times = np.array([keyframe.frame - 1 for keyframe in keyframes]) / rate + _EDITOR_OFFSET_SECONDS
    if times[-1] > video.duration + _DURATION_TOLERANCE_SECONDS:
        raise MMEdgeError(
            f"{path}: frame {keyframes[-1].frame}, at {times[-1]:.1f} seconds, is past the end of {video.path.name}, "
            f"whose duration is {video.duration:.1f} seconds."
        )
    frames = video.get_frame_indices(times - TIMESTAMP_TOLERANCE_SECONDS)
    keyframes_by_frame = dict(zip(frames.tolist(), keyframes, strict=True))
    x_scale, y_scale = (side / 100 for side in video.size)
    boxes = np.empty((len(keyframes_by_frame), 4))
    for index, keyframe in enumerate(keyframes_by_frame.values()):
        right, bottom = keyframe.x + keyframe.width, keyframe.y + keyframe.height
        box = keyframe.x * x_scale, keyframe.y * y_scale, right * x_scale, bottom * y_scale
        boxes[index] = compute_axis_aligned_box(box, keyframe.rotation, box[:2])
    is_enabled = np.array([keyframe.enabled for keyframe in keyframes_by_frame.values()])
    return Keyframes(np.array(list(keyframes_by_frame)), boxes, np.ones_like(is_enabled), is_enabled)


def _build_table(
    regions: list[_Region], parser: _RegionParser, video: VideoInfo, path: Path, context: ImportContext
) -> np.ndarray:
    builder = TableBuilder()
    for person_id, region in enumerate(regions):
        keyframes = _build_keyframes(region.track, context.fps or _infer_frame_rate(region.track, path), video, path)
        end = len(video.times) if keyframes.continues_to_next[-1] else keyframes.frames[-1] + 1
        frames, boxes, _ = keyframes.interpolate_boxes(np.arange(keyframes.frames[0], end), video.times)
        actions = sorted(set(map(context.actions.get_or_add_index, parser.resolve_action_names(region))))
        add_track(builder, frames, boxes, actions, person_id)
    return merge_person_tracks(builder.to_array())


def matches_file(path: Path, context: ImportContext) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_video_labels(path: Path, context: ImportContext) -> Iterator[VideoLabels]:
    try:
        tasks = list(read_tasks(path, context))
    except (msgspec.DecodeError, RecursionError) as error:
        raise MMEdgeError(f"{path} is not a Label Studio export of video rectangles: {error}.") from error
    parser = _RegionParser(path, [result for task in tasks for result in task.results], context)
    for reference, results, revision in tasks:
        if name := context.resolve_video_name(reference, path) if reference else context.infer_video_name(path):
            table = _build_table(
                parser.parse_regions(results, name), parser, context.get_video_info(name), path, context
            )
            yield VideoLabels(name, table, revision=revision)
