"""Creation of a dataset directory: labels, symlinks to the videos, split lists and a config."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmedge.data.annotations.box_table import (
    ACTION_COLUMN,
    BOX_COLUMNS,
    FRAME_COLUMN,
    NO_ACTION,
    ActionVocabulary,
    create_table,
    has_box,
)
from mmedge.data.annotations.split_lists import encode_split_list
from mmedge.data.importers.config_template import compute_training_steps, render_config
from mmedge.data.importers.context import ImportContext
from mmedge.data.importers.merge import Tables
from mmedge.data.importers.readers.class_directories import create_whole_clip_table
from mmedge.data.importers.video_index import VideoIndex
from mmedge.data.layouts import boxes_csv
from mmedge.data.splits import SplitLists
from mmedge.utils.errors import MMEdgeError
from mmedge.video.probe import VideoInfo, compute_fingerprint, probe_video

CONFIG_FILE = "config.py"
_IDLE_CLASS_NAME = "idle"  # the directory of idle videos, and their class in a model that classifies every frame


@dataclass
class DatasetWriter:
    tables: Tables
    videos: dict[str, VideoInfo]
    actions: ActionVocabulary

    def _get_video_actions(self, name: str) -> set[int]:
        return set(np.unique(self.tables[name][:, ACTION_COLUMN]).astype(int).tolist())

    @property
    def class_count(self) -> int:
        return len(set().union(*map(self._get_video_actions, self.tables)) - {NO_ACTION})

    @property
    def has_clip_labels(self) -> bool:
        """Whether there are several classes, and each video has one of them, with boxes that cover the image."""
        return self.class_count > 1 and all(
            (table[:, BOX_COLUMNS] == (0, 0, *self.videos[name].size)).all() and len(self._get_video_actions(name)) == 1
            for name, table in self.tables.items()
        )

    @property
    def is_single_label(self) -> bool:
        """Whether there are several classes, and each box has exactly one. The rows of one box are adjacent."""
        box_tables = (table[has_box(table)] for table in self.tables.values())
        return self.class_count > 1 and all(
            (table[:, ACTION_COLUMN] != NO_ACTION).all()
            and np.diff(table[:, : BOX_COLUMNS.stop], axis=0).any(axis=1).all()
            for table in box_tables
        )

    def add_idle_videos(self, idle_paths: Sequence[Path], context: ImportContext) -> None:
        """Add the videos in `idle_paths` as idle, except for labelled videos and their copies."""
        added_paths = {video.path.resolve() for video in self.videos.values()}
        labelled_fingerprints = set(map(compute_fingerprint, added_paths)) if idle_paths else set()
        has_clip_labels = self.has_clip_labels
        for name, path in (item for idle_path in idle_paths for item in VideoIndex(idle_path).paths.items()):
            name = f"{_IDLE_CLASS_NAME}/{name}"
            if path.resolve() in added_paths or not context.is_video_readable(name, path):
                continue
            added_paths.add(path.resolve())
            if compute_fingerprint(path) in labelled_fingerprints:
                context.add_note(f"{path} is a copy of a labelled video, so it is not imported as idle.")
                continue
            if name in self.videos:
                raise MMEdgeError(f"{path} and {self.videos[name].path} would both be named {name}. Rename one.")
            video = self.videos[name] = probe_video(path)
            if has_clip_labels:
                self.tables[name] = create_whole_clip_table(video, self.actions.get_or_add_index(_IDLE_CLASS_NAME))
            else:
                self.tables[name] = create_table(np.arange(len(video.times)))

    def estimate_training_steps(self, training_videos: list[str]) -> int:
        labelled_seconds = 0
        for name in training_videos:
            table = self.tables[name]
            action_frames = table[table[:, ACTION_COLUMN] != NO_ACTION, FRAME_COLUMN].astype(int)
            labelled_seconds += len(np.unique(self.videos[name].times[action_frames].astype(int)))
        return compute_training_steps(labelled_seconds)

    def write_dataset(self, output_directory: Path, split_lists: SplitLists) -> None:
        for name, video in self.videos.items():
            link_path = output_directory / "videos" / name
            link_path.parent.mkdir(parents=True, exist_ok=True)
            link_path.symlink_to(video.path.resolve())
        boxes_csv.write_tables(output_directory / boxes_csv.LABELS_FILE, self.tables, self.actions)
        boxes_csv.write_version(output_directory)
        for split, names in split_lists.items():
            if names:
                (output_directory / f"{split}.txt").write_bytes(encode_split_list(names))
        config_text = render_config(
            has_clip_labels=self.has_clip_labels,
            is_single_label=self.is_single_label,
            class_count=self.class_count,
            step_count=self.estimate_training_steps(split_lists["train"]),
            has_validation=bool(split_lists["val"]),
        )
        (output_directory / CONFIG_FILE).write_text(config_text)
