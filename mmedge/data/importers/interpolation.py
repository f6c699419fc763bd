"""Conversion of the keyframes that labelling tools store into tracks with a box on every frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmedge.data.annotations.box_table import (
    ACTION_COLUMN,
    BOX_COLUMNS,
    FRAME_COLUMN,
    NO_ACTION,
    PERSON_COLUMN,
    TableBuilder,
    create_table,
    has_box,
)
from mmedge.data.annotations.schema import NO_ID


class Keyframes(NamedTuple):
    frames: np.ndarray  # (K,) in ascending order
    boxes: np.ndarray  # (K, 4)
    is_visible: np.ndarray  # (K,) false where a box is only the end point of the preceding interpolation
    continues_to_next: np.ndarray  # (K,) whether the person stays visible until the next keyframe

    def interpolate_boxes(self, frames: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the `frames` in which the person is visible, their boxes, and the index of each one's keyframe.

        A frame's keyframe is the last one at or before it. Boxes are interpolated linearly in `times`, which has an
        entry for every frame of the video.
        """
        frames = frames[frames >= self.frames[0]]
        indices = np.searchsorted(self.frames, frames, side="right") - 1
        is_visible = self.is_visible[indices] & (self.continues_to_next[indices] | (self.frames[indices] == frames))
        frames = frames[is_visible]
        coordinates = [np.interp(times[frames], times[self.frames], column) for column in self.boxes.T]
        return frames, np.stack(coordinates, axis=1), indices[is_visible]


def add_track(
    builder: TableBuilder, frames: np.ndarray, boxes: np.ndarray, actions: Sequence[int], person_id: int
) -> None:
    """Add a row per frame and action to `builder`, or a row per frame if `actions` is empty."""
    for action in actions or [NO_ACTION]:
        builder.extend(create_table(frames, boxes, action, person_id))


def compute_axis_aligned_box(box: Sequence[float], degrees: float, pivot: tuple[float, float]) -> Sequence[float]:
    """Return the bounding box of `box` after a clockwise rotation by `degrees` about `pivot`."""
    if not degrees:
        return box
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = (np.array([(x, y) for x in box[::2] for y in box[1::2]]) - pivot) @ [[cos, sin], [-sin, cos]] + pivot
    return (*corners.min(axis=0), *corners.max(axis=0))


def merge_person_tracks(table: np.ndarray) -> np.ndarray:
    """Assign one person ID, in place, to tracks that have the same box and different actions in some frame.

    In formats with one label per track, a person with two actions has two tracks.
    """
    tracked_rows = table[has_box(table) & (table[:, PERSON_COLUMN] != NO_ID)]
    tracked_rows = tracked_rows[np.lexsort(tracked_rows[:, FRAME_COLUMN : BOX_COLUMNS.stop].T)]
    rows, next_rows = tracked_rows[:-1], tracked_rows[1:]
    has_same_box = (rows[:, : BOX_COLUMNS.stop] == next_rows[:, : BOX_COLUMNS.stop]).all(axis=1)
    is_same_person = has_same_box & (rows[:, ACTION_COLUMN] != next_rows[:, ACTION_COLUMN])
    id_pairs = np.stack([rows[is_same_person, PERSON_COLUMN], next_rows[is_same_person, PERSON_COLUMN]], axis=1)
    merged_ids = np.arange(int(table[:, PERSON_COLUMN].max(initial=0)) + 1)
    for id_pair in np.unique(id_pairs.astype(int), axis=0):
        merged_ids[merged_ids == merged_ids[id_pair].max()] = merged_ids[id_pair].min()
    person_ids = table[:, PERSON_COLUMN].astype(int)
    table[:, PERSON_COLUMN] = np.where(person_ids == NO_ID, NO_ID, merged_ids[person_ids])
    return table
