"""The dataset of videos with one action label each."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import DATASETS

from mmedge.data.annotations.box_table import ACTION_COLUMN, NO_ACTION
from mmedge.data.annotations.split_lists import find_split_list_path, get_video_directory, read_split_list
from mmedge.data.layouts import boxes_csv
from mmedge.datasets.base import OrderedDataset
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.name_matching import build_name_index, normalize_name
from mmedge.video.probe import probe_video
from mmedge.video.random_access import VideoFileSource

_TEST_SEGMENT_SECONDS = 1.0
_LIST_LINE_PATTERN = re.compile(r"(?P<video>(?P<action>[^/]+)/.+?)(?:[\s,;]+(?P<class_number>\d+))?")


@DATASETS.register_module()
class ActionVideoDataset(OrderedDataset):
    """Read the list of `ACTION/VIDEO` paths for `split` and `fold`. See docs/datasets.md.

    Training has one sample per video. Testing has one per second of video, which bounds a sample's size. With
    `from_boxes`, the listed paths are arbitrary, and a video's action is that of its rows in boxes.csv.
    """

    def __init__(self, *, data_root: str, split: str, fold: int = 1, from_boxes: bool = False, **kwargs: Any) -> None:
        self._split, self._fold, self._from_boxes = split, fold, from_boxes
        super().__init__(data_root=data_root, data_prefix={}, **kwargs)

    def _read_actions_from_boxes(self) -> tuple[list[str], dict[str, str]]:
        """Return the class names, and the action of each listed video."""
        root = Path(self.data_root)
        _, actions = boxes_csv.load_dataset_tables(root)
        action_by_video = {}
        for video_id, _, table in boxes_csv.iterate_split_tables(root, self._split, self._fold):
            action_index, *other_indices = np.unique(table[:, ACTION_COLUMN]).astype(int)
            if other_indices or action_index == NO_ACTION:
                raise MMEdgeError(
                    f"{root / boxes_csv.LABELS_FILE}: with from_boxes=True, "
                    f"every row of {video_id} must have the same action."
                )
            action_by_video[video_id] = actions.names[action_index]
        return actions.get_sorted_names(), action_by_video

    def _read_actions_from_directories(self) -> tuple[list[str], dict[str, str]]:
        """Return the class names, and the action of each listed video.

        The class names come from the training list, so that every split has the same class indices.
        """
        has_train_list = find_split_list_path(Path(self.data_root), "train", self._fold).exists()
        class_names = set(self._read_split_actions("train" if has_train_list else self._split).values())
        return sorted(class_names, key=normalize_name), self._read_split_actions(self._split)

    def _read_split_actions(self, split: str) -> dict[str, str]:
        """Return each video's action. Class numbers after the paths must map one-to-one to the directories."""
        root = Path(self.data_root)
        list_path = find_split_list_path(root, split, self._fold)
        action_by_video = {}
        action_number_pairs = set()
        for line in read_split_list(root, split, self._fold):
            if not (match := _LIST_LINE_PATTERN.fullmatch(line.removeprefix("./"))):
                raise MMEdgeError(f"{list_path}: {line!r} is not of the form ACTION/VIDEO.")
            action_by_video[match["video"]] = match["action"]
            if match["class_number"]:
                action_number_pairs.add((match["action"], match["class_number"]))
        if any(len(set(column)) < len(action_number_pairs) for column in zip(*action_number_pairs, strict=True)):
            raise MMEdgeError(
                f"{list_path}: the class numbers do not match the directories. Use one directory per action."
            )
        if not action_by_video:
            raise MMEdgeError(f"{list_path} lists no videos.")
        return action_by_video

    def load_data_list(self) -> list[dict[str, Any]]:
        root = Path(self.data_root)
        if not find_split_list_path(root, self._split, self._fold).exists():
            raise MMEdgeError(
                f"No {self._split} data in {root.absolute()}. Expected: videos/ACTION/VIDEO, "
                f"and {self._split}.txt with one ACTION/VIDEO on each line."
            )
        read_actions = self._read_actions_from_boxes if self._from_boxes else self._read_actions_from_directories
        classes, action_by_video = read_actions()
        self._metainfo["classes"] = self._metainfo.get("classes") or classes
        self.video_paths = {video_id: get_video_directory(root) / video_id for video_id in action_by_video}
        label_by_name = build_name_index(self._metainfo["classes"])
        samples: list[dict[str, Any]] = []
        for video_id, action in action_by_video.items():
            if normalize_name(action) not in label_by_name:
                raise MMEdgeError(f"The action {action!r} of {video_id} is not among the classes.")
            samples += self._generate_samples(video_id, label_by_name[normalize_name(action)])
        return samples

    def _generate_samples(self, video_id: str, label: int) -> Iterator[dict[str, Any]]:
        path = self.video_paths[video_id]
        times = probe_video(path).times
        sample = dict(video_id=video_id, frame_source=VideoFileSource(path), label=label, duration=float(times[-1]))
        if not self.test_mode:
            yield sample
            return
        segment_count = max(math.ceil(times[-1] / _TEST_SEGMENT_SECONDS), 1)
        segment_ends = np.linspace(0, len(times) - 1, segment_count + 1)[1:]
        for frame_index in np.unique(segment_ends.round().astype(int)).tolist():
            yield dict(sample, frame=frame_index, time=float(times[frame_index]))

    def get_data_info(self, idx: int) -> dict[str, Any]:
        """Add empty box labels, which the shared transforms require."""
        return dict(
            super().get_data_info(idx),
            gt_bboxes=np.zeros((0, 4), np.float32),
            gt_labels=np.zeros((0, 0), np.float32),
            person_ids=[],
            boxes_are_fractions=False,
        )
