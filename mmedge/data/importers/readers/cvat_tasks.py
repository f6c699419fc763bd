"""Parser for CVAT's `meta` element, which has the video and the frame numbering of each task."""

import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from mmedge.data.annotations.csv_reader import Row
from mmedge.data.annotations.split_lists import parse_split_name
from mmedge.data.importers.xml_reader import Element
from mmedge.video.discovery import VIDEO_SUFFIXES


@dataclass(frozen=True)
class Task:
    source: str = ""  # the video's file name
    name: str = ""
    start: int = 0
    stop: int | None = None  # inclusive
    step: int = 1
    size: tuple[int, int] | None = None  # the image width and height
    offset: int = 0  # added to the task's frame numbers in a project export
    split: str | None = None  # from the subset of a project's task
    is_job: bool = False
    has_stills: bool = False  # whether the task consists of images, which its frame numbers count


def parse_tasks(meta: Element, path: Path, line_number: int) -> dict[str | None, Task]:
    """Return the tasks of a project by ID, or a single task or job under the key None."""

    def parse_integer(text: str | None, name: str, default: int = 0) -> int:
        return (
            Row(path, line_number, [text]).parse_integer(0, f"<{name}> in <meta>") if text and text.strip() else default
        )

    def parse_task(element: Element, offset: int = 0) -> Task:
        def get_field_text(name: str) -> str:  # depending on the export, a field is in the task or in `meta`
            return (element.findtext(name) or meta.findtext(name) or "").strip()

        step = re.search(r"step\s*=\s*([1-9]\d{0,8})", get_field_text("frame_filter"))
        width = parse_integer(get_field_text("original_size/width"), "width")
        height = parse_integer(get_field_text("original_size/height"), "height")
        return Task(
            source=get_field_text("source"),
            name=get_field_text("name"),
            start=parse_integer(get_field_text("start_frame"), "start_frame"),
            stop=parse_integer(get_field_text("stop_frame"), "stop_frame") if get_field_text("stop_frame") else None,
            step=int(step[1]) if step else 1,
            size=(width, height) if min(width, height) > 0 else None,
            offset=offset,
            split=parse_split_name(get_field_text("subset")),
            is_job=element.tag == "job",
            has_stills=get_field_text("mode") == "annotation"
            and not get_field_text("source").lower().endswith(VIDEO_SUFFIXES),
        )

    def get_sort_key(element: Element) -> tuple[str, int]:
        return element.findtext("subset") or "default", parse_integer(element.findtext("id"), "id")

    if not (task_elements := sorted(meta.iterfind("project/tasks/task"), key=get_sort_key)):
        return {None: parse_task(next((child for child in meta if child.tag in ("task", "job")), meta))}
    tasks: dict[str | None, Task] = {}
    for _, subset_elements in groupby(task_elements, lambda element: get_sort_key(element)[0]):
        offset = 0
        for element in subset_elements:
            task = tasks[str(get_sort_key(element)[1])] = parse_task(element, offset)
            offset += task.start + task.step * parse_integer(element.findtext("size"), "size")
    return tasks
