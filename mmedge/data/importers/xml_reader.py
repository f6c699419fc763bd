"""Streaming parser for large XML files, which may be members of a zip archive."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from lxml import etree

from mmedge.data.annotations.csv_reader import create_line_error
from mmedge.utils.errors import MMEdgeError

MAX_FILE_BYTES = 2**31
_MAX_DEPTH = 32
_MAX_COMPRESSION_RATIO = 500  # real label files have a lower ratio
_PROLOG_CHUNK_BYTES = 2**10
_MAX_STORED_LINE_NUMBER = 2**16 - 1  # libxml2 stores the line number of an element in 16 bits
_DEPTH_MESSAGE = f"the nesting depth exceeds {_MAX_DEPTH}."

type Element = etree._Element


class ParsedElement(NamedTuple):
    element: Element
    parent: Element
    line_number: int  # 0 if unknown


class _PrologValidator:
    """An lxml parser target that rejects a DOCTYPE and an unexpected root element. lxml defines the method names."""

    def __init__(self, path: Path, root_tag: str) -> None:
        self._path = path
        self._root_tag = root_tag
        self.has_reached_root = False

    def doctype(self, *declaration: str | None) -> None:
        raise MMEdgeError(f"{self._path} has a DOCTYPE declaration, which is not allowed in label files.")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.has_reached_root and tag != self._root_tag:
            raise MMEdgeError(f"{self._path} has the root element <{tag}>, expected <{self._root_tag}>.")
        self.has_reached_root = True

    def close(self) -> None:
        pass


def iterate_elements(path: Path, root_tag: str, container_tags: tuple[str, ...]) -> Iterator[ParsedElement]:
    """Yield each child of the root element. A child with one of `container_tags` follows each of its children.

    Yielded elements are removed from the tree, so memory use does not grow with their number.
    """
    try:
        for file in _open_xml_files(path):
            _validate_prolog(file, path, root_tag)
            yield from _parse_elements(file, path, container_tags)
    except etree.XMLSyntaxError as error:
        # The parser reads ahead of its events, so it can reach its own, higher depth limit first.
        message = _DEPTH_MESSAGE if "Excessive depth" in error.msg else f"invalid XML: {' '.join(error.msg.split())}."
        raise create_line_error(path, error.lineno, message) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, ValueError) as error:
        raise MMEdgeError(f"Cannot read {path}: {error}.") from error


def _open_xml_files(path: Path) -> Iterator[IO[bytes]]:
    """Yield the open file `path`, or each XML member if it is a zip archive. Nothing is extracted to disk."""
    if path.suffix.lower() != ".zip":
        with path.open("rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.lower().endswith(".xml")]
        members = [member for member in members if not member.filename.rpartition("/")[2].startswith(".")]
        if not members:
            raise MMEdgeError(f"{path} contains no XML file. Export the labels as 'CVAT for video 1.1'.")
        uncompressed_bytes = sum(member.file_size for member in members)
        if uncompressed_bytes > min(MAX_FILE_BYTES, 2**24 + _MAX_COMPRESSION_RATIO * path.stat().st_size):
            raise MMEdgeError(
                f"{path} has an uncompressed size of {uncompressed_bytes:,} bytes, which exceeds "
                f"{MAX_FILE_BYTES >> 30} GB or {_MAX_COMPRESSION_RATIO} times its compressed size."
            )
        for member in members:
            with archive.open(member) as file:
                yield file


def _validate_prolog(file: IO[bytes], path: Path, root_tag: str) -> None:
    """Check `file` up to its root element, then rewind it.

    Entities can be declared only in a DOCTYPE. `iterparse` has no event for one, so this separate pass rejects it
    before any entity is expanded.
    """
    validator = _PrologValidator(path, root_tag)
    parser = etree.XMLParser(target=validator)
    while not validator.has_reached_root and (chunk := file.read(_PROLOG_CHUNK_BYTES)):
        parser.feed(chunk)
    if not validator.has_reached_root:
        parser.close()
    file.seek(0)


def _parse_elements(file: IO[bytes], path: Path, container_tags: tuple[str, ...]) -> Iterator[ParsedElement]:
    ancestors: list[Element] = []
    for event, element in etree.iterparse(file, events=("start", "end"), remove_comments=True, remove_pis=True):
        if event == "start":
            if len(ancestors) == _MAX_DEPTH:
                raise create_line_error(path, _get_line_number(element), _DEPTH_MESSAGE)
            ancestors.append(element)
            continue
        ancestors.pop()
        depth = len(ancestors)
        if depth == 1 or (depth == 2 and ancestors[1].tag in container_tags):
            parent = ancestors[-1]
            yield ParsedElement(element, parent, _get_line_number(element))
            # The parser may still append to the tail of `element`, so only its preceding sibling can be removed.
            if element.getprevious() is not None:
                del parent[0]


def _get_line_number(element: Element) -> int:
    """Return the line number of the start tag of `element`, or 0 if it is unknown."""
    line_number: int = element.sourceline
    if line_number < _MAX_STORED_LINE_NUMBER:
        return line_number
    if line_number == _MAX_STORED_LINE_NUMBER:
        return 0
    # Above the maximum, libxml2 reports the line on which the next text node ends.
    while (text := element.text) is None and len(element):
        element = element[0]
    return line_number - (text or element.tail or "").count("\n")
