"""Merging of the readers' output into one table per video that is independent of the label format."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmedge.data.annotations import box_table
from mmedge.data.annotations.box_table import (
    ACTION_COLUMN,
    BOX_COLUMNS,
    FRAME_COLUMN,
    LINE_COLUMN,
    NO_ACTION,
    PERSON_COLUMN,
    create_table,
    has_box,
)
from mmedge.data.annotations.schema import NO_ID
from mmedge.data.annotations.split_lists import infer_split_from_path
from mmedge.data.importers.context import ImportContext, VideoLabels
from mmedge.data.importers.readers.class_directories import read_class_directories
from mmedge.data.importers.registry import find_label_files, read_label_file
from mmedge.utils.errors import MMEdgeError

type Tables = dict[str, np.ndarray]  # by video name
_COORDINATE_DECIMALS = 2  # of pixel coordinates, as in CVAT


class LabelSource(NamedTuple):
    path: Path
    split: str | None  # as specified in the file or by its name


class MergedLabels(NamedTuple):
    tables: Tables
    sources: dict[str, list[LabelSource]]  # by video name


def _read_all_labels(label_paths: Sequence[Path], context: ImportContext) -> Iterator[tuple[Path, VideoLabels]]:
    for label_path in label_paths:
        if files := find_label_files(label_path):
            yield from ((path, labels) for path in files for labels in read_label_file(path, context))
        else:
            yield from ((label_path, labels) for labels in read_class_directories(label_path, context))


def _select_latest_revisions(inputs: list[tuple[Path, VideoLabels]]) -> list[tuple[Path, VideoLabels]]:
    priorities = defaultdict(list)
    for _, labels in inputs:
        if labels.revision:
            priorities[labels.name, labels.revision.task_id].append(labels.revision.priority)
    return [
        (path, labels)
        for path, labels in inputs
        if not labels.revision or labels.revision.priority == max(priorities[labels.name, labels.revision.task_id])
    ]


def _check_overlap(inputs: list[tuple[Path, VideoLabels]]) -> None:
    """Raise MMEdgeError if tasks in one file have different labels for one frame, as neither takes precedence."""
    tables_by_source: dict[tuple[Path, str], list[np.ndarray]] = defaultdict(list)
    for path, labels in inputs:
        table = labels.table[:, :LINE_COLUMN]
        for other_table in [] if labels.may_overlap else tables_by_source[path, labels.name]:
            frames = np.intersect1d(table[:, FRAME_COLUMN], other_table[:, FRAME_COLUMN])
            if len(frames) and not np.array_equal(table, other_table, equal_nan=True):
                raise MMEdgeError(
                    f"{path}: two tasks label frame {frames[0]:.0f} of {labels.name}. "
                    "Remove one of them, or rename their videos if those are different files."
                )
        tables_by_source[path, labels.name].append(table)


def _clip_boxes_to_image(labels: VideoLabels, path: Path, context: ImportContext) -> np.ndarray:
    """Return the table of `labels` with clipped and rounded boxes, and without the boxes that then have no area."""
    table = labels.table
    image_size = context.get_video_info(labels.name).size
    is_box_row = has_box(table)
    if message := box_table.find_box_unit_error(table[is_box_row, BOX_COLUMNS], image_size):
        raise MMEdgeError(f"{path}, video {labels.name}: {message}")
    # Adding 0.0 converts -0.0 to 0.0.
    table[:, BOX_COLUMNS] = table[:, BOX_COLUMNS].clip(0, image_size * 2).round(_COORDINATE_DECIMALS) + 0.0
    is_empty_box = is_box_row & (box_table.compute_visible_fraction(table[:, BOX_COLUMNS], image_size) == 0)
    return table[~is_empty_box]


def _merge_tables(tables: list[np.ndarray], video_name: str, context: ImportContext) -> np.ndarray:
    """Concatenate `tables`. The labels of a frame are complete, so those of a later table replace earlier ones."""
    merged = tables[0]
    for table in tables[1:]:
        if (is_replaced := np.isin(merged[:, FRAME_COLUMN], table[:, FRAME_COLUMN])).any():
            context.add_note(f"Some frames of {video_name} are labelled twice. The later labels are used.")
        table[table[:, PERSON_COLUMN] != NO_ID, PERSON_COLUMN] += merged[:, PERSON_COLUMN].max(initial=NO_ID) + 1
        merged = np.concatenate([merged[~is_replaced], table])
    return merged


def _normalize_table(table: np.ndarray, action_ranks: np.ndarray) -> np.ndarray:
    """Return `table` sorted and deduplicated, with person IDs numbered from 0 in order of appearance."""
    is_box_row = has_box(table)
    table = table[is_box_row | ~np.isin(table[:, FRAME_COLUMN], table[is_box_row, FRAME_COLUMN])]
    table = table[np.lexsort((table[:, PERSON_COLUMN], table[:, FRAME_COLUMN]))]
    has_id = table[:, PERSON_COLUMN] != NO_ID
    _, first_rows, person_indices = np.unique(table[has_id, PERSON_COLUMN], return_index=True, return_inverse=True)
    table[has_id, PERSON_COLUMN] = first_rows.argsort().argsort()[person_indices]
    ranks = action_ranks[table[:, ACTION_COLUMN].astype(int)]
    table = table[np.lexsort((ranks, *table[:, BOX_COLUMNS].T[::-1], table[:, PERSON_COLUMN], table[:, FRAME_COLUMN]))]
    cells = np.nan_to_num(table[:, :LINE_COLUMN], nan=-1)
    return table[np.append(True, (cells[1:] != cells[:-1]).any(axis=1))]


def merge_labels(label_paths: Sequence[Path], context: ImportContext) -> MergedLabels:
    """Read `label_paths`, and return one normalized table per video."""
    inputs = []
    row_count = 0
    for path, labels in _read_all_labels(label_paths, context):
        inputs.append((path, labels))
        box_table.check_row_count(row_count := row_count + len(labels.table))
    inputs = _select_latest_revisions(inputs)
    _check_overlap(inputs)
    has_new_labels = not all(labels.is_dataset for _, labels in inputs)
    fallback_action = None if context.actions.names else context.fallback_action

    partial_tables: dict[str, list[np.ndarray]] = defaultdict(list)
    idle_frames: dict[str, list[np.ndarray]] = defaultdict(list)
    skipped_frames: dict[str, list[np.ndarray]] = defaultdict(list)
    sources: dict[str, list[LabelSource]] = defaultdict(list)
    empty_box_count = skipped_frame_count = 0
    inputs.reverse()
    while inputs:  # each input is released once it is copied
        path, labels = inputs.pop()
        table = _clip_boxes_to_image(labels, path, context)
        empty_box_count += len(labels.table) - len(table)
        if fallback_action:
            table[has_box(table), ACTION_COLUMN] = context.actions.get_or_add_index(fallback_action)
        reviewed_frames = labels.reviewed_frames
        if reviewed_frames is None:
            reviewed_frames = np.arange(len(context.get_video_info(labels.name).times))
        if labels.is_dataset and has_new_labels:  # --gaps describes the new labels
            reviewed_frames = reviewed_frames[:0]
        are_gaps_idle = context.gaps == "idle" or (context.gaps is None and labels.is_exhaustive)
        box_table.check_row_count(row_count := row_count + len(reviewed_frames) * are_gaps_idle)
        if are_gaps_idle and labels.is_exhaustive:  # these idle frames are labels, and replace earlier boxes
            table = np.concatenate([table, create_table(np.setdiff1d(reviewed_frames, table[:, FRAME_COLUMN]))])
        else:
            (idle_frames if are_gaps_idle else skipped_frames)[labels.name].append(reviewed_frames)
        partial_tables[labels.name].append(table)
        sources[labels.name].append(LabelSource(path, labels.split or infer_split_from_path(path)))

    ranks_by_name = {name: rank for rank, name in enumerate(context.actions.get_sorted_names())}
    # NO_ACTION is -1, so as an index it selects the last element.
    action_ranks = np.array([*(ranks_by_name[name] for name in context.actions.names), NO_ACTION])
    tables = {}
    for name in sorted(partial_tables):
        table = _merge_tables(partial_tables.pop(name), name, context)
        table = np.concatenate([table, *map(create_table, idle_frames[name])])
        skipped_frame_count += len(np.setdiff1d(np.concatenate([[], *skipped_frames[name]]), table[:, FRAME_COLUMN]))
        if len(table):
            tables[name] = _normalize_table(table, action_ranks)

    if empty_box_count:
        context.add_note(f"{empty_box_count:,} boxes are outside the image or have no area, and are skipped.")
    if skipped_frame_count and context.gaps is None:
        context.add_note(
            f"{skipped_frame_count:,} frames have no box and are skipped, because they may be unlabelled. "
            "If they contain no action, pass --gaps idle to use them as negative examples."
        )
    return MergedLabels(tables, {name: sources[name] for name in tables})
