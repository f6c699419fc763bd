"""Parsing of text and CSV files in the dialects that editors and spreadsheets write."""

import csv
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from mmedge.utils.errors import MMEdgeError

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
_SAMPLE_CHARACTERS = 20_000
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_COORDINATE_NAMES = ("x1", "y1", "x2", "y2")


@contextmanager
def _open_text_file(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except FileNotFoundError:
        raise MMEdgeError(f"{path} is missing.") from None
    except UnicodeDecodeError:
        raise MMEdgeError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    with _open_text_file(path) as file:
        return file.read()


def read_lines(path: Path) -> list[str]:
    """Return the non-blank lines of `path`, stripped of surrounding whitespace."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def escape_formula(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet would otherwise evaluate it as a formula."""
    return f"'{cell}" if cell.lstrip("'").startswith(_FORMULA_PREFIXES) else cell


def unescape_formula(cell: str) -> str:
    return cell.removeprefix("'") if cell.lstrip("'").startswith(_FORMULA_PREFIXES) else cell


def create_line_error(path: Path, line_number: int, message: str) -> MMEdgeError:
    """Return an error that prefixes `message` with its location. `line_number` is 0 if unknown."""
    return MMEdgeError(f"{path}, line {line_number}: {message}" if line_number else f"{path}: {message}")


class Row(NamedTuple):
    """Text cells and their location. The `name` parameter of each parser identifies the cell in error messages."""

    path: Path
    line_number: int
    cells: list[str]

    def create_error(self, message: str) -> MMEdgeError:
        return create_line_error(self.path, self.line_number, message)

    def get_text(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def parse_float(self, column: int, name: str) -> float:
        try:
            value = float(self.get_text(column).replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.create_error(f"{name} is {self.get_text(column)!r}, which is not a number.")
        return value

    def parse_integer(self, column: int, name: str) -> int:
        value, text = self.parse_float(column, name), self.get_text(column)
        if not value.is_integer():
            raise self.create_error(f"{name} is {text!r}, which is not an integer.")
        if value and text[-4:] in (".000", ",000"):
            raise self.create_error(f"{name} is {text!r}, whose separator is ambiguous. Write only digits.")
        return int(value)

    def parse_box(self, first_column: int) -> tuple[float, ...]:
        """Parse x1, y1, x2, y2 from the four columns that start at `first_column`."""
        box = tuple(map(self.parse_float, range(first_column, first_column + 4), _COORDINATE_NAMES))
        if box[2] < box[0] or box[3] < box[1]:
            raise self.create_error(f"the box {box} ends before it starts; the order is left, top, right, bottom.")
        return box


def read_rows(path: Path) -> Iterator[Row]:
    """Yield the non-empty rows of `path`, whose delimiter may be a comma, a semicolon or a tab."""
    with _open_text_file(path) as file:
        # On a tie, the semicolon or tab is preferred, because commas may be decimal separators.
        delimiter = max(";\t,", key=file.read(_SAMPLE_CHARACTERS).count)
        file.seek(0)
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if any(stripped_cells := list(map(str.strip, cells))):
                    yield Row(path, reader.line_num, stripped_cells)
        except csv.Error as error:
            raise create_line_error(path, reader.line_num, f"{error}.") from error


def create_frame_range_error(
    path: Path, line_number: int, frame: int, video_name: str, frame_count: int
) -> MMEdgeError:
    message = f"frame {frame} is outside {video_name}, which has frames 0 to {frame_count - 1}."
    return create_line_error(path, line_number, message)
