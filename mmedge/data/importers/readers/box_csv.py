"""Reader for CSV files in the format of mmedge's `boxes.csv`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mmedge.data.annotations.csv_reader import CSV_SUFFIXES, read_rows
from mmedge.data.annotations.split_lists import SPLITS, find_split_list_path, read_split_list
from mmedge.data.importers.context import ImportContext, VideoLabels
from mmedge.data.layouts import boxes_csv
from mmedge.video.discovery import find_files
from mmedge.video.probe import compute_fingerprint

SUFFIXES = CSV_SUFFIXES
_MAX_HEADER_SEARCH_ROWS = 20


def matches_file(path: Path, context: ImportContext) -> bool:
    """Return whether `path` has the header row of `boxes.csv`. `--label-map` selects AVA's format regardless.

    The labels of a dataset are the exception, so that AVA-style files can be added to it.
    """
    if path.suffix.lower() not in SUFFIXES or (context.label_map and not _is_dataset_file(path)):
        return False
    return any(map(boxes_csv.is_header, islice(read_rows(path), _MAX_HEADER_SEARCH_ROWS)))


def _is_dataset_file(path: Path) -> bool:
    return path.name == boxes_csv.LABELS_FILE and find_split_list_path(path.parent, "train", 1).is_file()


def _read_dataset_splits(root: Path) -> dict[str, str]:
    """Return the split of each video of the dataset in `root`."""
    splits = (split for split in reversed(SPLITS) if find_split_list_path(root, split, 1).is_file())
    return {name: split for split in splits for name in read_split_list(root, split, 1)}


def _find_dataset_videos(root: Path) -> dict[str, Path]:
    paths = (path for path in find_files(root / "videos") if path.exists())
    return {path.relative_to(root / "videos").as_posix(): path for path in paths}


def _index_dataset_video(name: str, path: Path, context: ImportContext) -> str:
    """Return the name in `context.video_index` of a dataset's video, which is added if it is outside --videos."""
    index = context.video_index
    if indexed_name := index.names_by_real_path.get(path.resolve()):
        return indexed_name
    indexed_name = name if name in index.paths else index.find_in_any_directory(name)
    if indexed_name and compute_fingerprint(index.paths[indexed_name]) == compute_fingerprint(path):
        return indexed_name
    index.add_video(name, path)
    return name


def read_video_labels(path: Path, context: ImportContext) -> Iterator[VideoLabels]:
    is_dataset = _is_dataset_file(path)
    dataset_videos = _find_dataset_videos(path.parent) if is_dataset else {}
    dataset_splits = _read_dataset_splits(path.parent) if is_dataset else {}
    splits: dict[str | None, str | None] = {}

    def resolve_name(reference: str, line_number: int) -> str | None:
        if reference in dataset_videos:
            alias = context.dataset_aliases[reference] = _index_dataset_video(
                reference, dataset_videos[reference], context
            )
            name = alias if context.is_video_readable(alias) else None
        else:
            name = context.resolve_video_name(reference, path, line_number)
        splits.setdefault(name, dataset_splits.get(reference))
        return name

    for name, table in boxes_csv.read_tables(path, context.actions, resolve_name).items():
        boxes_csv.check_frames(path, name, table, context.get_video_info(name))
        yield VideoLabels(name, table, is_dataset=is_dataset, split=splits[name])
