"""The input and output types that all label readers share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from mmedge.data.annotations.box_table import ActionVocabulary
from mmedge.data.annotations.csv_reader import create_line_error
from mmedge.data.importers.video_index import VideoIndex, have_conflicting_directories, have_conflicting_suffixes
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.name_matching import normalize_name
from mmedge.video.probe import VideoInfo, probe_video

_MAX_LISTED_VIDEOS = 100


def _get_action_key(name: str) -> str:
    """Ignore a final period too, which is added to typed names by mistake or by autocorrection."""
    return normalize_name(name).removesuffix(".")


class Revision(NamedTuple):
    """One of the alternative annotations of a task. Only the one with the highest `priority` is imported."""

    task_id: object
    priority: tuple[object, ...]


class VideoLabels(NamedTuple):
    """The labels of one video from one file, in the frame indices and pixels of that video."""

    name: str
    table: np.ndarray
    reviewed_frames: np.ndarray | None = None  # the frames that were presented for labelling; None for all
    is_exhaustive: bool = False  # whether the format guarantees that frames without a box are idle
    is_dataset: bool = False  # whether the file belongs to a dataset, which lists its idle frames explicitly
    may_overlap: bool = False  # whether other labels in the same file may repeat some frames, as CVAT's jobs do
    split: str | None = None  # "train", "val" or "test", if the labels specify it
    revision: Revision | None = None


@dataclass
class ImportContext:
    """The options of `mmedge data import`, and the state that accumulates over its label files."""

    video_index: VideoIndex
    fps: float | None = None
    label_map: Path | None = None
    actions_from: Sequence[str] = ()
    skip_missing: bool = False
    gaps: str | None = None  # the treatment of frames without a box: "idle", "skip", or None for each format's default
    assigned_videos: Mapping[Path, str] = field(default_factory=dict)  # --video-for, by resolved label path
    actions: ActionVocabulary = field(default_factory=lambda: ActionVocabulary(_get_action_key))
    notes: dict[str, None] = field(default_factory=dict)  # an ordered set of messages for the user
    unavailable_videos: dict[str, str] = field(default_factory=dict)  # the reason, by reference
    skipped_videos: set[str] = field(default_factory=set)  # references whose absence is expected
    dataset_aliases: dict[str, str] = field(default_factory=dict)  # names in `video_index`, by name in a dataset
    fallback_action: str | None = None  # the action of every box if the labels have no other
    unnamed_label_paths: set[Path] = field(default_factory=set)  # resolved paths of files that name no video
    _references: dict[str, dict[str, Path]] = field(default_factory=lambda: defaultdict(dict))  # by video name

    def add_note(self, text: str) -> None:
        self.notes[text] = None

    def get_video_info(self, name: str) -> VideoInfo:
        return probe_video(self.video_index.paths[name])

    def is_video_readable(self, name: str, path: Path | None = None) -> bool:
        """Return whether the video `name` can be decoded, and record it as unavailable if not.

        `path` is required for a video that is not in `video_index`.
        """
        try:
            return min(probe_video(path or self.video_index.paths[name]).size) > 0
        except (MMEdgeError, OSError) as error:
            self.unavailable_videos[name] = f"{str(error).removesuffix('.')}."
            return False

    def resolve_video_name(
        self, reference: str, label_path: Path, line_number: int = 0, *, is_directory_optional: bool = False
    ) -> str | None:
        """Return the name of `reference` in `video_index`, or record that it is unavailable and return None.

        With `is_directory_optional`, a video in another directory matches if none matches the whole of `reference`.
        """
        name = self.video_index.find_video(reference)
        if name is None and is_directory_optional:
            name = self.video_index.find_video(PurePosixPath(reference).name)
        if name is None:
            message = f"the video {reference!r} is not in {self.video_index.root}."
            if other_name := self.video_index.find_in_any_directory(reference):
                message += f" If it is {other_name}, pass that video's directory as --videos."
            self.unavailable_videos.setdefault(reference, str(create_line_error(label_path, line_number, message)))
            return None
        self._register_reference(reference, name, label_path, line_number)
        return name if self.is_video_readable(name) else None

    def _register_reference(self, reference: str, name: str, label_path: Path, line_number: int) -> None:
        """Raise MMEdgeError if `reference` and an earlier reference to `name` denote different files."""
        for other_reference, other_path in self._references[name].items():
            if have_conflicting_directories(reference, other_reference) or (
                other_path == label_path and have_conflicting_suffixes(reference, other_reference)
            ):
                message = (
                    f"{reference!r} and {other_reference!r} are different files, but both match {name} in "
                    f"{self.video_index.root}. Pass a --videos directory that contains both paths, or correct one."
                )
                raise create_line_error(label_path, line_number, message)
        self._references[name][reference] = label_path

    def infer_video_name(self, label_path: Path, *hints: str) -> str | None:
        """Return the video of a label file that names none, or None if that video is unavailable.

        The order is: --video-for, a match for one of `hints` or for the stem of `label_path`, and the only video.
        """
        index = self.video_index
        self.unnamed_label_paths.add(label_path.resolve())
        if reference := self.assigned_videos.get(label_path.resolve()):
            return self.resolve_video_name(
                index.names_by_real_path.get(Path(reference).resolve(), reference), label_path
            )
        name = next(filter(None, map(index.find_video, (*hints, label_path.stem))), None)
        if name is None:
            option = f"--video-for {label_path} VIDEO"
            if len(index.paths) > 1:
                raise MMEdgeError(f"{label_path} does not name its video. Pass {option}.")
            name = next(iter(index.paths))
            self.add_note(
                f"{label_path} does not name its video, so its labels are assigned to the only video, {name}. "
                f"{option} overrides this."
            )
        return name if self.is_video_readable(name) else None

    def report_unavailable_videos(self) -> None:
        """List the missing and unreadable videos: in notes if `skip_missing` is set, and otherwise in one error."""
        if skipped := self.skipped_videos:
            self.add_note(f"{len(skipped):,} videos are not in {self.video_index.root}, such as {min(skipped)!r}.")
        reasons = list(self.unavailable_videos.values())
        if len(reasons) > _MAX_LISTED_VIDEOS:
            reasons[_MAX_LISTED_VIDEOS:] = [f"{len(reasons) - _MAX_LISTED_VIDEOS:,} more videos are unavailable."]
        if reasons and not self.skip_missing:
            raise MMEdgeError(f"{' '.join(reasons)} To skip missing and unreadable videos, pass --skip-missing.")
        for reason in reasons:
            self.add_note(f"Skipped: {reason}")
