"""Assignment of videos to training, validation and test splits."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable
from pathlib import Path

from mmedge.utils.errors import MMEdgeError
from mmedge.video.discovery import find_files

type SplitLists = dict[str, list[str]]  # video names by split name

# The pattern of a file's stem, and an example filename. Clips with the same `source` share a scene or a person.
_FILENAME_PATTERNS = {
    "ucf11": (r"(?P<source>v_.+_\d+)_\d+", "v_shooting_01_01.mpg"),
    "olympic": (r"(?P<source>.+)_\d+_\d+", "YOUTUBE-ID_00001_00169.seq"),
    "weizmann": (r"(?P<source>[a-z]+)_.+", "daria_bend.avi"),
}
_SPLIT_FRACTIONS = {"train": 0.7, "val": 0.15, "test": 0.15}
_FOLD_COUNT = 3


def split_videos(dataset_name: str, video_directory: Path, by_clip: bool, seed: int) -> SplitLists:
    """Split Weizmann into three folds by person, and other datasets 70:15:15 within each action.

    Clips of one source stay in one split. With `by_clip`, any dataset is split 70:15:15 regardless of sources.
    """
    videos = _list_videos(video_directory)
    if by_clip:
        return split_by_fractions([[video] for video in videos], _get_actions_from_path, _SPLIT_FRACTIONS, seed)
    pattern, example = _FILENAME_PATTERNS[dataset_name]
    videos_by_source = defaultdict(list)
    for video in videos:
        if not (match := re.fullmatch(pattern, Path(video).stem, re.IGNORECASE)):
            raise MMEdgeError(f"{video_directory / video} is not named like {example}, so its source is unknown.")
        source = match["source"] if dataset_name == "olympic" else match["source"].lower()
        videos_by_source[source].append(video)
    groups = [videos_by_source[source] for source in sorted(videos_by_source)]
    if dataset_name == "weizmann":
        return _split_into_folds(groups)
    return split_by_fractions(groups, _get_actions_from_path, _SPLIT_FRACTIONS, seed)


def _list_videos(directory: Path) -> list[str]:
    paths = (path for path in find_files(directory) if path.parent != directory)
    videos = sorted(path.relative_to(directory).as_posix() for path in paths)
    if len({action for video in videos for action in _get_actions_from_path(video)}) < 2:
        raise MMEdgeError(f"{directory} must contain a directory of videos for each of at least 2 actions.")
    return videos


def _get_actions_from_path(video: str) -> list[str]:
    return [video.partition("/")[0]]


def _split_into_folds(groups: list[list[str]]) -> SplitLists:
    split_lists: SplitLists = {
        f"{split}{fold}": [] for fold in range(1, _FOLD_COUNT + 1) for split in ("train", "test")
    }
    for index, group in enumerate(groups):
        test_fold = index * _FOLD_COUNT // len(groups) + 1
        for fold in range(1, _FOLD_COUNT + 1):
            split_lists[f"test{fold}" if fold == test_fold else f"train{fold}"] += group
    return split_lists


def split_by_fractions(
    groups: list[list[str]],
    get_actions: Callable[[str], Collection[Hashable]],
    fractions: dict[str, float],
    seed: int = 0,
) -> SplitLists:
    """Assign each group of videos to the split in which its actions are furthest below the target in `fractions`.

    `get_actions` returns the actions of a video. A tie is resolved in favour of the earlier split.
    """
    split_lists: SplitLists = {split: [] for split in fractions}
    action_counts: dict[str, Counter[Hashable]] = {split: Counter() for split in fractions}
    for group in random.Random(seed).sample(groups, len(groups)):
        actions = [action for video in group for action in get_actions(video)]
        normalized_counts = {
            split: min(action_counts[split][action] for action in actions) / fraction
            for split, fraction in fractions.items()
        }
        split = min(normalized_counts, key=normalized_counts.__getitem__)
        split_lists[split] += group
        action_counts[split].update(actions)
    return split_lists
