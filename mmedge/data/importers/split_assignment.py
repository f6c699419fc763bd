"""Assignment of imported videos to splits: by a list, as the labels specify, or at random."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from mmedge.data.annotations.box_table import ACTION_COLUMN, NO_ACTION
from mmedge.data.annotations.csv_reader import create_line_error, read_text
from mmedge.data.annotations.split_lists import SPLITS
from mmedge.data.importers.context import ImportContext
from mmedge.data.importers.merge import MergedLabels, Tables
from mmedge.data.importers.readers import ucf24
from mmedge.data.importers.video_index import VideoMatcher
from mmedge.data.splits import SplitLists, split_by_fractions
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.name_matching import find_closest_name
from mmedge.video.probe import VideoInfo, compute_fingerprint

_SPLIT_FRACTIONS = {"train": 0.8, "val": 0.2}


def create_splits(
    labels: MergedLabels, videos: Mapping[str, VideoInfo], list_path: Path | None, context: ImportContext
) -> SplitLists:
    """Return the train and val lists, and a test list if the labels specify one. Copies stay in one split.

    `list_path` selects the validation videos. Without it, the split that the labels specify is kept. If they specify
    none, a fifth of the videos of each action are used for validation.
    """
    fingerprints = {name: compute_fingerprint(video.path) for name, video in videos.items()}
    if list_path is not None:
        listed_videos = _read_validation_videos(list_path, labels, videos, context)
        held_out = {name: split for name, split in _get_declared_splits(labels).items() if split == "test"}
        held_out |= dict.fromkeys(listed_videos, "val")
    else:
        held_out = _keep_declared_splits(labels, context)
    if not held_out:
        return _split_randomly(labels.tables, fingerprints)

    held_out_by_fingerprint = {fingerprints[name]: name for name in held_out}
    split_lists: SplitLists = dict(train=[], val=[])
    for name in sorted(videos):
        if name not in held_out and (original := held_out_by_fingerprint.get(fingerprints[name])):
            held_out[name] = held_out[original]
            context.add_note(f"{name} is a copy of {original}, so it is in {held_out[name]} too.")
        split_lists.setdefault(held_out.get(name, "train"), []).append(name)
    if not any(_get_actions(labels.tables[name]) for name in split_lists["train"]):
        source = f"--val {list_path}" if list_path else "The split of the labels"
        raise MMEdgeError(
            f"{source} holds out every video with an action, or a copy of it, which leaves none for training."
        )
    return split_lists


def _get_actions(table: np.ndarray) -> set[int]:
    return set(np.unique(table[:, ACTION_COLUMN]).astype(int).tolist()) - {NO_ACTION}


def _split_randomly(tables: Tables, fingerprints: Mapping[str, str]) -> SplitLists:
    """Split each action's videos by _SPLIT_FRACTIONS, keeping copies and the clips of one source together."""
    group_keys = {name: ucf24.get_source_group(name) or fingerprint for name, fingerprint in fingerprints.items()}
    names_by_fingerprint: dict[str, str] = {}
    for name, fingerprint in fingerprints.items():
        key, merged_key = group_keys[name], group_keys[names_by_fingerprint.setdefault(fingerprint, name)]
        if key != merged_key:
            group_keys = {other: merged_key if value == key else value for other, value in group_keys.items()}
    groups = defaultdict(list)
    for name, key in group_keys.items():
        groups[key].append(name)

    def get_strata(name: str) -> set[int]:  # idle videos form a separate stratum
        return _get_actions(tables[name]) or {NO_ACTION}

    split_lists = split_by_fractions(list(groups.values()), get_strata, _SPLIT_FRACTIONS)
    return {split: sorted(names) for split, names in split_lists.items()}


def _get_declared_splits(labels: MergedLabels) -> dict[str, str]:
    """Return the split of each video for which the labels specify one, or nothing unless they include a train split.

    A video that is in several splits is assigned to the first of train, val and test.
    """
    declared_splits = {}
    for name, sources in labels.sources.items():
        splits = {source.split for source in sources}
        if split := next((split for split in SPLITS if split in splits), None):
            declared_splits[name] = split
    return declared_splits if "train" in declared_splits.values() else {}


def _keep_declared_splits(labels: MergedLabels, context: ImportContext) -> dict[str, str]:
    """Return the split of each video that the labels exclude from training."""
    held_out = {name: split for name, split in _get_declared_splits(labels).items() if split != "train"}
    if "val" not in held_out.values():
        held_out = dict.fromkeys(held_out, "val")
    for name, sources in labels.sources.items():
        splits = {source.split for source in sources}
        if "train" in splits and splits & {"val", "test"}:
            context.add_note(f"Videos such as {name} are labelled in several splits, and each is assigned to one.")
            break
    if held_out:
        context.add_note("The split that the labels specify is kept. --val overrides this.")
    return held_out


def _read_validation_videos(
    list_path: Path, labels: MergedLabels, videos: Mapping[str, VideoInfo], context: ImportContext
) -> set[str]:
    """Return the videos that `list_path` lists, or that it labels if it is one of the imported label files."""
    label_paths = {source.path for sources in labels.sources.values() for source in sources}
    if equal_paths := {path for path in label_paths if path.resolve() == list_path.resolve()}:
        return {name for name, sources in labels.sources.items() if any(item.path in equal_paths for item in sources)}

    index = context.video_index
    names_by_real_path = {video.path.resolve(): name for name, video in videos.items()}
    idle_videos = VideoMatcher({name: videos[name].path for name in videos.keys() - index.paths.keys()}, index.root)
    skipped_videos = _create_matcher([*context.unavailable_videos, *context.skipped_videos], index.root)
    listed_videos = set()
    for line_number, line in enumerate(read_text(list_path).splitlines(), start=1):
        # A spreadsheet quotes names, and appends a delimiter for each empty column.
        if not (reference := line.strip().rstrip(",;\t ").removeprefix('"').removesuffix('"').strip()):
            continue
        if reference in context.dataset_aliases or reference in videos:
            name: str | None = context.dataset_aliases.get(reference, reference)
        elif name := index.find_video(reference):
            name = names_by_real_path.get(index.paths[name].resolve(), name)
        elif not (name := idle_videos.find_video(reference) or skipped_videos.find_video(reference)):
            message = f"no video matches {reference!r}. The closest name is {find_closest_name(reference, videos)!r}."
            raise create_line_error(list_path, line_number, message)
        if name and name in videos:
            listed_videos.add(name)
        else:
            context.add_note(f"--val {list_path} lists {reference}, which is skipped or has no labels.")
    if not listed_videos:
        raise MMEdgeError(f"--val {list_path} lists none of the labelled videos.")
    return listed_videos


def _create_matcher(references: Collection[str], root: Path) -> VideoMatcher:
    return VideoMatcher({reference: Path(reference) for reference in references}, root)
