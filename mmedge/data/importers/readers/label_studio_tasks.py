"""Parser for Label Studio's exports, which selects one annotation per task and lists its results."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from mmedge.data.annotations.csv_reader import read_text
from mmedge.data.importers.context import ImportContext, Revision
from mmedge.data.importers.video_index import normalize_video_path
from mmedge.video.discovery import VIDEO_SUFFIXES

_Fields = dict[str, msgspec.Raw]
_NonNegativeFloat = Annotated[float, msgspec.Meta(ge=0)]
_JSON_MIN_METADATA_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}


class Keyframe(msgspec.Struct, gc=False):
    frame: Annotated[int, msgspec.Meta(ge=1, le=2**31)]  # at the project's frame rate, not the video's
    x: float  # coordinates are percentages of the image size
    y: float
    width: _NonNegativeFloat
    height: _NonNegativeFloat
    enabled: bool = True
    rotation: float = 0
    time: float | None = None
    auto: bool = False


class ResultValue(msgspec.Struct, rename="camel"):
    sequence: list[Keyframe] = []
    labels: list[str] | None = None
    choices: list[str] = []
    taxonomy: list[list[str]] = []  # the path of each selected node
    ranges: list[msgspec.Raw] = []  # of a timeline label
    frames_count: float | None = None
    duration: float | None = None


class Result(msgspec.Struct):
    """The value of one control. Results with the same `id` belong to one region."""

    id: str | int | None = None
    type: str = ""
    from_name: str = ""  # the name of the control
    value: ResultValue = msgspec.field(default_factory=ResultValue)


class _Annotation(msgspec.Struct):
    id: str | int | None = None
    annotation_id: str | int | None = None  # in JSON-MIN, whose `id` is that of the task
    result: list[Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    created_at: str | None = None
    updated_at: str | None = None

    @property
    def priority(self) -> tuple[bool, str, int]:
        number = str(self.annotation_id or self.id)
        return self.ground_truth, self.updated_at or self.created_at or "", int(number) if number.isdecimal() else 0


class LabelledTask(NamedTuple):
    video_reference: str | None
    results: list[Result]
    revision: Revision | None = None  # set if other files may hold other annotations of the task


def _decode_json(text: Any, value_type: Any) -> Any:
    return msgspec.json.decode(text, type=value_type, strict=False)


def _decode_annotation(fields: _Fields) -> _Annotation:
    annotation_fields = {key: raw for key, raw in fields.items() if key in _Annotation.__struct_fields__}
    annotation: _Annotation = _decode_json(msgspec.json.encode(annotation_fields), _Annotation)
    return annotation


def _get_video_reference(data: _Fields) -> str | None:
    """Return the video reference in the `data` of a task. Its key depends on the labelling config."""
    texts = {key: normalize_video_path(_decode_json(raw, str)) for key, raw in data.items() if bytes(raw)[:1] == b'"'}
    return texts.get("video") or next((text for text in texts.values() if text.lower().endswith(VIDEO_SUFFIXES)), None)


def _get_task_reference(task: _Fields) -> str | None:
    return _get_video_reference(_decode_json(task["data"], _Fields) if "data" in task else task)


def _select_annotation(annotations: list[_Annotation], path: Path, context: ImportContext) -> _Annotation | None:
    """Return the annotation with the highest priority, or the first of several."""
    annotations = [annotation for annotation in annotations if not annotation.was_cancelled]
    if not annotations:
        context.add_note(f"{path}: tasks without a submitted annotation are skipped, including their predictions.")
    elif len(annotations) > 1:
        context.add_note(
            f"{path}: of a task's annotations, the one marked as ground truth is read, or else the latest."
        )
    return max(annotations, key=lambda annotation: annotation.priority, default=None)


def _convert_json_min_row(row: _Fields, video_reference: str | None) -> Iterator[Result]:
    """Yield the results of a JSON-MIN `row`, which stores the values of each control under its name.

    The format has no region IDs, so equal keyframes identify a region. It reduces a single choice to a string, which
    cannot be distinguished from the task's data.
    """
    for name, raw in row.items():
        try:
            values = _decode_json(raw, str | ResultValue | list[str | ResultValue])
        except msgspec.ValidationError:
            if b'"sequence"' in bytes(raw):
                raise
            continue
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, ResultValue):
                yield Result(repr(value.sequence) if value.sequence else None, name, name, value)
            elif name not in _JSON_MIN_METADATA_KEYS and normalize_video_path(value) != video_reference:
                yield Result(None, name, name, ResultValue(choices=[value]))


def read_tasks(path: Path, context: ImportContext) -> Iterator[LabelledTask]:
    """Yield the tasks in `path` that have a submitted annotation. Raise msgspec.DecodeError if it is malformed."""
    items = _decode_json(read_text(path), list[_Fields] | _Fields)
    json_min_annotations: dict[tuple[str | None, object], list[_Annotation]] = {}  # by video reference and task ID
    for item in items if isinstance(items, list) else [items]:
        if "result" in item:  # a model's predictions, or one annotation in cloud storage
            if "model_version" in item:
                context.add_note(f"{path} contains a model's predictions, so these boxes are model-labelled.")
            task = _decode_json(item["task"], _Fields) if bytes(item.get("task", b"")).startswith(b"{") else item
            if annotation := _select_annotation([_decode_annotation(item)], path, context):
                has_task_id = task is not item and "id" in task
                revision = Revision(bytes(task["id"]), annotation.priority) if has_task_id else None
                yield LabelledTask(_get_task_reference(task), annotation.result, revision)
        elif "data" in item:
            annotations = _decode_json(item.get("annotations", b"[]"), list[_Annotation])
            if annotation := _select_annotation(annotations[::-1], path, context):  # they are listed oldest first
                yield LabelledTask(_get_task_reference(item), annotation.result)
        else:
            annotation, reference = _decode_annotation(item), _get_video_reference(item)
            annotation.result = list(_convert_json_min_row(item, reference))
            annotations = json_min_annotations.setdefault((reference, annotation.id), [])
            if annotation.annotation_id or any(result.id or result.value.ranges for result in annotation.result):
                annotations.append(annotation)
    for (reference, _), annotations in json_min_annotations.items():
        if annotation := _select_annotation(annotations, path, context):
            yield LabelledTask(reference, annotation.result)
