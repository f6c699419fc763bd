"""Label tables: one float array per video, which keeps the memory use of millions of rows low."""

import math
import unicodedata
from array import array
from collections.abc import Callable, Sequence

import numpy as np

from mmedge.core.boxes import compute_area
from mmedge.data.annotations.schema import NO_ID
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.name_matching import normalize_name

FRAME_COLUMN = 0
BOX_COLUMNS = slice(1, 5)
ACTION_COLUMN = 5
PERSON_COLUMN = 6
LINE_COLUMN = 7  # the row's line number in its label file, or 0 if unknown
COLUMN_COUNT = 8
NO_BOX = (math.nan,) * 4
NO_ACTION = -1
MAX_ROWS = 20_000_000
_MAX_ACTIONS = 1000
_MAX_NAME_LENGTH = 200


def has_box(table: np.ndarray) -> np.ndarray:
    """Return a mask of the rows of `table` that have a box."""
    return ~np.isnan(table[:, BOX_COLUMNS.start])


def check_row_count(row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise MMEdgeError(f"The labels exceed the limit of {MAX_ROWS:,} rows.")


def create_table(
    frames: np.ndarray,
    boxes: np.ndarray | Sequence[float] = NO_BOX,
    action: np.ndarray | int = NO_ACTION,
    person: int = NO_ID,
) -> np.ndarray:
    """Return a table with a row for each of `frames`. The other arguments are broadcast."""
    table = np.zeros((len(frames), COLUMN_COUNT))
    table[:, FRAME_COLUMN] = frames
    table[:, BOX_COLUMNS] = boxes
    table[:, ACTION_COLUMN] = action
    table[:, PERSON_COLUMN] = person
    return table


class TableBuilder:
    """Accumulates the rows of a table, up to MAX_ROWS."""

    def __init__(self) -> None:
        self._cells = array("d")

    def add_row(self, frame: float, box: Sequence[float], action: int, person: int, line_number: int) -> None:
        self._cells.extend((frame, *box, action, person, line_number))
        check_row_count(len(self._cells) // COLUMN_COUNT)

    def extend(self, table: np.ndarray) -> None:
        check_row_count(len(self._cells) // COLUMN_COUNT + len(table))
        self._cells.frombytes(table.tobytes())

    def to_array(self) -> np.ndarray:
        return np.frombuffer(self._cells).reshape(-1, COLUMN_COUNT)


class ActionVocabulary:
    """Assigns indices to action names in order of appearance.

    Names for which `get_key` returns the same key share an index, and keep the first spelling.
    """

    def __init__(self, get_key: Callable[[str], str] = normalize_name) -> None:
        self._get_key = get_key
        self.names: list[str] = []
        self._indices_by_text = {"": NO_ACTION}
        self._indices_by_normalized_name = {"": NO_ACTION}

    def get_or_add_index(self, text: str) -> int:
        if text not in self._indices_by_text:
            key = self._get_key(text)
            if key not in self._indices_by_normalized_name:
                self._indices_by_normalized_name[key] = self._add_name(" ".join(text.split()))
            self._indices_by_text[text] = self._indices_by_normalized_name[key]
        return self._indices_by_text[text]

    def _add_name(self, name: str) -> int:
        if len(name) > _MAX_NAME_LENGTH:
            raise MMEdgeError(f"The action name {name[:40]!r}... exceeds {_MAX_NAME_LENGTH} characters.")
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
            raise MMEdgeError(f"The action name {name!r} contains a control character.")
        if len(self.names) == _MAX_ACTIONS:
            raise MMEdgeError(f"The labels exceed the limit of {_MAX_ACTIONS} actions, at {name!r}.")
        self.names.append(name)
        return len(self.names) - 1

    def get_sorted_names(self) -> list[str]:
        return sorted(self.names, key=normalize_name)


def compute_visible_fraction(boxes: np.ndarray, image_size: tuple[int, int]) -> np.ndarray:
    """Return the fraction of each of the (N, 4) `boxes` inside `image_size` (width, height), or 0 if it is empty."""
    return compute_area(boxes.clip(0, image_size * 2)) / np.maximum(compute_area(boxes), 1e-12)


def find_box_unit_error(boxes: np.ndarray, image_size: tuple[int, int]) -> str | None:
    """Return the reason why `boxes` cannot be pixel coordinates in an image of `image_size`, or None.

    A minority of boxes outside the image is accepted, because people leave the field of view.
    """
    if len(boxes) and boxes.max() <= 1.5:
        return "the boxes are fractions of the image size, expected pixels."
    if (outside_count := np.count_nonzero(compute_visible_fraction(boxes, image_size) < 0.5)) > len(boxes) / 2:
        return (
            f"{outside_count} of {len(boxes)} boxes are mostly outside the {image_size[0]}x{image_size[1]} image. "
            "The video may have been labelled at another size."
        )
    return None
