"""Writes people as CVAT tracks with the label `person` and a checkbox attribute for each action."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

from mmedge.core.results import Person
from mmedge.runtime.outputs.checksum_trailer import XML_TRAILER
from mmedge.utils.file_names import escape_undecodable_bytes
from mmedge.utils.files import write_atomically

_FIELDS_PER_RECORD = 6  # frame index, four box coordinates, action set index
_MAX_LABELS_BYTES = 2**24
_INVALID_XML_PATTERN = re.compile(r"[\x00-\x1f\ufffe\uffff]")


def format_cvat_labels(classes: list[str]) -> str:
    """Return JSON for the "Raw" tab of CVAT's label editor. A task needs its labels before tracks are uploaded."""
    checkbox = dict(mutable=True, input_type="checkbox", default_value="false", values=["false"])
    attributes = [dict(name=name, **checkbox) for name in classes]
    return json.dumps([dict(name="person", type="rectangle", attributes=attributes)], indent=1) + "\n"


def is_generated_labels_file(path: Path) -> bool:
    """Return whether `path` holds exactly the output of `format_cvat_labels`, for any classes."""
    with path.open(encoding="utf-8") as file:
        text = file.read(_MAX_LABELS_BYTES)
    try:
        return text == format_cvat_labels([attribute["name"] for attribute in json.loads(text)[0]["attributes"]])
    except (LookupError, TypeError, RecursionError):
        return False


class CvatTracks:
    """Pass every decodable frame to `add_frame`, since CVAT's frame indices count all of them."""

    def __init__(self) -> None:
        self._tracks: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._action_set_indices: dict[frozenset[str], int] = {}
        self._frame_count, self._size = 0, (0, 0)

    def add_frame(self, people: list[Person], size: tuple[int, int]) -> None:
        for person in people:
            set_index = self._action_set_indices.setdefault(frozenset(person.actions), len(self._action_set_indices))
            self._tracks[person.id].extend((self._frame_count, *person.box, set_index))
        self._frame_count += 1
        self._size = size

    def write_xml(self, file: TextIO, source: str, classes: list[str]) -> None:
        file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n<meta><task>'
            f"<size>{self._frame_count}</size><mode>interpolation</mode>"
            f"<start_frame>0</start_frame><stop_frame>{self._frame_count - 1}</stop_frame>"
            f"<original_size><width>{self._size[0]}</width><height>{self._size[1]}</height></original_size>"
            f"<source>{_format_filename(source)}</source></task></meta>\n"
        )
        for person_id, records in self._tracks.items():
            file.write(f'<track id="{person_id}" label="person" source="auto">\n')
            file.writelines(self._format_boxes(records, classes))
            file.write("</track>\n")
        file.write("</annotations>\n")

    def _format_boxes(self, records: "array[float]", classes: list[str]) -> Iterator[str]:
        action_sets = list(self._action_set_indices)
        set_indices = set(map(int, records[_FIELDS_PER_RECORD - 1 :: _FIELDS_PER_RECORD]))
        # Omit the checkboxes that are never checked in this track, to keep the file small.
        names = [name for name in classes if any(name in action_sets[index] for index in set_indices)] or classes[:1]
        attributes = {
            index: "".join(_format_checkbox(name, name in action_sets[index]) for name in names)
            for index in set_indices
        }
        for start in range(0, len(records), _FIELDS_PER_RECORD):
            end = start + _FIELDS_PER_RECORD
            frame, left, top, right, bottom, set_index = records[start:end]
            next_frame = records[end] if end < len(records) else self._frame_count
            # CVAT stores only keyframes, and extends a box until it is marked as outside.
            for outside in range(2 if next_frame > frame + 1 else 1):
                yield (
                    f'<box frame="{frame + outside:.0f}" keyframe="1" outside="{outside}" occluded="0" z_order="0" '
                    f'xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}">{attributes[int(set_index)]}</box>\n'
                )


def _format_filename(name: str) -> str:
    """Return `name` as XML text, with its undecodable bytes and control characters percent-encoded."""
    return escape(_INVALID_XML_PATTERN.sub(lambda match: quote(match[0]), escape_undecodable_bytes(name)))


def _format_checkbox(name: str, is_checked: bool) -> str:
    return f"<attribute name={quoteattr(name)}>{str(is_checked).lower()}</attribute>"


@contextmanager
def open_cvat_writer(path: Path, source: str, classes: list[str]) -> Iterator[CvatTracks]:
    """Yield a track collector, and write it atomically to `path` if the block exits without an error."""
    with write_atomically(path) as temporary_path:
        tracks = CvatTracks()
        yield tracks
        with temporary_path.open("w", encoding="utf-8") as file:
            tracks.write_xml(file, source, classes)
        XML_TRAILER.append_checksum(temporary_path)
