"""Discovery of label files, and selection of the reader for each file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from mmedge.data.importers.context import ImportContext, VideoLabels
from mmedge.data.importers.readers import ava_csv, box_csv, cvat, label_studio, ucf24
from mmedge.data.importers.xml_reader import MAX_FILE_BYTES
from mmedge.data.layouts.ava import EXCLUSIONS_GLOB
from mmedge.utils.errors import MMEdgeError
from mmedge.video.discovery import find_files


class LabelReader(Protocol):
    """The interface that the module of a label format implements."""

    @property
    def SUFFIXES(self) -> tuple[str, ...]:
        """The lowercase suffixes by which files are discovered in a directory. Formats may share a suffix."""

    def matches_file(self, path: Path, context: ImportContext) -> bool:
        """Return whether this reader handles `path`, from its name, its content or the options in `context`."""

    def read_video_labels(self, path: Path, context: ImportContext) -> Iterator[VideoLabels]:
        """Yield the labels of each video in `path`, or raise MMEdgeError if the file is invalid."""


# The first match is used. label_studio and ava_csv match every file with their suffixes, so that they can report what
# is invalid in it. Another JSON or CSV format must therefore precede them.
READERS: tuple[LabelReader, ...] = (cvat, label_studio, ucf24, box_csv, ava_csv)
# Split lists, AVA's exclusions and the label definitions of `mmedge run --cvat` are often stored beside label files.
_IGNORED_PATTERNS = ("*.[tT][xX][tT]", EXCLUSIONS_GLOB, "*.labels.json")


def _get_supported_suffixes() -> tuple[str, ...]:
    return tuple(dict.fromkeys(suffix for reader in READERS for suffix in reader.SUFFIXES))


def find_label_files(label_path: Path) -> list[Path]:
    """Return `label_path` if it is a file, or else the label files directly in it, of which there may be none."""
    if not label_path.exists():
        raise MMEdgeError(f"{label_path} is missing.")
    if not label_path.is_dir():
        return [label_path]
    paths = find_files(label_path, _get_supported_suffixes())
    return [path for path in paths if path.parent == label_path and not any(map(path.match, _IGNORED_PATTERNS))]


def read_label_file(path: Path, context: ImportContext) -> Iterator[VideoLabels]:
    """Read `path` with the first of READERS that matches it."""
    suffix = path.suffix.lower()
    supported_suffixes = _get_supported_suffixes()
    # The limit of a zip archive applies to its uncompressed size, and is checked when the archive is opened.
    if suffix in supported_suffixes and suffix != ".zip" and path.stat().st_size > MAX_FILE_BYTES:
        raise MMEdgeError(f"{path} exceeds the file size limit of {MAX_FILE_BYTES >> 30} GB.")
    for reader in READERS:
        if reader.matches_file(path, context):
            return reader.read_video_labels(path, context)
    raise MMEdgeError(f"{path} has an unsupported format. The supported suffixes are {', '.join(supported_suffixes)}.")
