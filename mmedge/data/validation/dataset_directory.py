"""A dataset directory in the native layout, loaded for checks or evaluation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from mmedge.data.annotations.box_table import ActionVocabulary
from mmedge.data.annotations.split_lists import SPLITS, find_split_list_path, get_video_directory, read_split_list
from mmedge.data.layouts import boxes_csv
from mmedge.data.splits import SplitLists
from mmedge.data.validation.checks import ValidationReport, find_split_leaks, inspect_dataset
from mmedge.utils.errors import MMEdgeError
from mmedge.video.probe import VideoInfo, probe_video


@dataclass
class DatasetDirectory:
    root: Path
    tables: dict[str, np.ndarray]
    actions: ActionVocabulary
    split_lists: SplitLists

    @classmethod
    def read(cls, root: Path, split_lists: SplitLists | None = None, splits: tuple[str, ...] = SPLITS) -> Self:
        """Load the dataset in `root`. `split_lists` defaults to the lists of those `splits` that exist in it."""
        if not (root / boxes_csv.LABELS_FILE).is_file():
            raise MMEdgeError(
                f"{root} is not a dataset: it has no {boxes_csv.LABELS_FILE}. `mmedge data import` creates one."
            )
        split_lists = split_lists or {
            split: read_split_list(root, split, 1) for split in splits if find_split_list_path(root, split, 1).exists()
        }
        if not split_lists:
            raise MMEdgeError(f"{root} has no {' or '.join(f'{split}.txt' for split in reversed(splits))}.")
        return cls(root, *boxes_csv.load_dataset_tables(root), split_lists)

    def get_video_info(self, name: str) -> VideoInfo:
        return probe_video(get_video_directory(self.root) / name)

    def inspect(self, split: str | None = None) -> ValidationReport:
        """Check `split`, or all splits if it is None."""
        split_lists = {split: self.split_lists[split]} if split else self.split_lists
        return inspect_dataset(self.tables, self.actions, split_lists, self.get_video_info)

    def find_leaks(self, *splits: str) -> list[str]:
        """Return messages about the training videos that are also in `splits`, or by default in any other split."""
        split_lists = {
            split: names for split, names in self.split_lists.items() if not splits or split in ("train", *splits)
        }
        video_directory = get_video_directory(self.root)
        return find_split_leaks(
            (split, name, video_directory / name) for split, names in split_lists.items() for name in names
        )
