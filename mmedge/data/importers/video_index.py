"""Resolution of the video references in label files.

A reference is only looked up in an index and is never opened, so a label file cannot access any other path.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote, urlsplit

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.file_names import escape_undecodable_bytes
from mmedge.utils.name_matching import normalize_name
from mmedge.video.discovery import VIDEO_SUFFIXES, find_files

_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}-")  # added by Label Studio
_UPLOAD_DIRECTORY = re.compile(r"^/?(data/)?upload/\d+/")  # of a Label Studio project; unrelated to the video's own
# The characters that boxes.csv and the split lists do not preserve.
_UNSTORABLE_CHARACTERS = re.compile(r"[\x00-\x1f\x85\u2028\u2029\\]|^\s")
# The encodings of the file names in zip archives that Windows creates.
_LEGACY_CODE_PAGES = (437, 720, 737, 775, 850, 852, 857, 862, 866, 874, 932, 936, 949, 950, *range(1250, 1259))


def normalize_video_path(reference: str) -> str:
    """Return `reference` with forward slashes. A URL is reduced to its file path, as the rest may hold credentials."""
    reference = reference.strip().replace("\\", "/")
    if "://" not in reference and not reference.startswith("/data/"):
        return reference
    url = urlsplit(reference)
    path = unquote(url.query.removeprefix("d=") if url.query.startswith("d=") else url.path)
    return _UPLOAD_DIRECTORY.sub("", path)


def escape_video_name(name: str) -> str:
    """Percent-encode the characters of the file path `name` that a dataset's text files cannot store."""
    return _UNSTORABLE_CHARACTERS.sub(lambda match: quote(match[0]), escape_undecodable_bytes(name))


def _get_alternative_spellings(name: str) -> set[str]:
    """Return the texts by which a label file may refer to the file path `name`."""
    spellings = {escape_video_name(name.replace("\\", "/")), escape_video_name(name)}
    if escape_undecodable_bytes(name) != name:
        for code_page in _LEGACY_CODE_PAGES:
            with suppress(UnicodeDecodeError):
                spelling = os.fsencode(name).decode(f"cp{code_page}")
                # Matching ignores symbols, so the remainder of a wrong decoding could match an unrelated reference.
                if all(character.isascii() or character.isalnum() for character in spelling):
                    spellings.add(spelling)
    return spellings


def _strip_video_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(VIDEO_SUFFIXES) else name


def _sanitize_filename(stem: str) -> str:
    """Remove special characters, as labelling tools do from the names of uploaded files."""
    return re.sub(r"[^-\w.]", "", normalize_name(stem).replace(" ", "_")) or stem


def _compare_directories(first: PurePosixPath, second: PurePosixPath) -> list[bool]:
    """Return whether the parent directories are equal, from the innermost to the outermost that both paths have."""
    first_parts, second_parts = (
        [normalize_name(part) for part in reversed(path.parent.parts) if part not in (path.root, "..")]
        for path in (first, second)
    )
    return [first_part == second_part for first_part, second_part in zip(first_parts, second_parts, strict=False)]


def have_conflicting_directories(first: str, second: str) -> bool:
    return not all(_compare_directories(PurePosixPath(first), PurePosixPath(second)))


def have_conflicting_suffixes(first: str, second: str) -> bool:
    return len({name.lower().rpartition(".")[2] for name in (first, second) if _strip_video_suffix(name) != name}) > 1


class VideoMatcher:
    """Matches references to the names in `paths`. `root` is the location that error messages report."""

    def __init__(self, paths: Mapping[str, Path], root: Path) -> None:
        self.root = root
        self.paths: dict[str, Path] = {}
        self._spellings_by_stem: dict[str, list[tuple[str, PurePosixPath]]] = defaultdict(list)
        for unescaped_name, path in paths.items():
            name = escape_video_name(unescaped_name)
            self.add_video(name, path)
            for spelling in map(PurePosixPath, _get_alternative_spellings(unescaped_name)):
                self._spellings_by_stem[_sanitize_filename(_strip_video_suffix(spelling.name))].append((name, spelling))

    def add_video(self, name: str, path: Path) -> None:
        """Add `path` under `name`, to be matched exactly."""
        if self.paths.setdefault(name, path) != path:
            raise MMEdgeError(f"{path} and {self.paths[name]} would both be named {name}. Rename one.")

    @cached_property
    def names_by_real_path(self) -> dict[Path, str]:
        return {path.resolve(): name for name, path in self.paths.items()}

    def find_video(self, reference: str) -> str | None:
        """Return the name of the best match for `reference`, or None.

        Case and suffix may differ, and either path may have more parent directories. The others must be equal.
        """
        if reference in self.paths:
            return reference
        reference_path = PurePosixPath(reference.replace("\\", "/"))
        matches = [
            (_compute_path_similarity(reference_path, spelling), name)
            for name, spelling in self._get_stem_matches(reference_path)
            if all(_compare_directories(reference_path, spelling))
        ]
        if not matches:
            return None
        max_similarity = max(matches)[0]
        best_match, *ties = dict.fromkeys(name for similarity, name in matches if similarity == max_similarity)
        if ties:
            raise MMEdgeError(
                f"The video {reference} is ambiguous: it matches {best_match} and {ties[0]} in {self.root}. Rename one."
            )
        return best_match

    def find_in_any_directory(self, reference: str) -> str | None:
        """Return the first video that has the file name of `reference`, regardless of its directory."""
        return next((name for name, _ in self._get_stem_matches(PurePosixPath(reference))), None)

    def _get_stem_matches(self, reference: PurePosixPath) -> list[tuple[str, PurePosixPath]]:
        stem = _strip_video_suffix(reference.name)
        matches = self._spellings_by_stem.get(_sanitize_filename(stem), [])
        if not matches and (prefix := _UPLOAD_PREFIX.match(stem)):
            return self._spellings_by_stem.get(_sanitize_filename(stem[prefix.end() :]), [])
        return matches


class VideoIndex(VideoMatcher):
    """The videos under the directory `root`, named by their relative paths, or the single video `root`."""

    def __init__(self, root: Path) -> None:
        if not root.exists():
            raise MMEdgeError(f"{root} is missing.")
        super().__init__({root.name: root} if root.is_file() else _find_videos(root), root)
        if not self.paths:
            raise MMEdgeError(f"{root} contains no video. The supported suffixes are {', '.join(VIDEO_SUFFIXES)}.")


def _compute_path_similarity(reference: PurePosixPath, candidate: PurePosixPath) -> tuple[int, bool, bool]:
    """Return a sort key: the number of equal parent directories, and whether the stems and the suffixes are equal."""
    return (
        sum(_compare_directories(reference, candidate)),
        _strip_video_suffix(reference.name) == _strip_video_suffix(candidate.name),
        reference.suffix.lower() == candidate.suffix.lower(),
    )


def _find_videos(directory: Path) -> dict[str, Path]:
    """Return the videos by relative path, without symlinks to others of them, as in a previously imported dataset."""
    paths = list(find_files(directory))
    regular_files = {path.resolve() for path in paths if not path.is_symlink()}
    unique_paths = (path for path in paths if not (path.is_symlink() and path.resolve() in regular_files))
    return {path.relative_to(directory).as_posix(): path for path in unique_paths}
