"""Links the boxes of one class across the frames of a video into tubes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mmedge.core.boxes import assign_nms_groups, compute_iou, get_kept_indices
from mmedge.evaluation.scoring.frame_map import ScoredFrame
from mmedge.evaluation.scoring.iou_tracker import IouTracker

_MAX_GAP_FRAMES = 5  # consecutive key frames without a detection within a tube
_MIN_TUBE_LENGTH = 5  # in key frames
_MAX_PATHS = 3
_TUBE_NMS_IOU = 0.3


@dataclass(frozen=True)
class Tube:
    start: int  # an index into the video's key frames
    boxes: np.ndarray  # (length, 4)
    score: float = 1.0

    @property
    def end(self) -> int:
        return self.start + len(self.boxes)


def compute_tube_iou(first: Tube, second: Tube, *, inclusive: bool) -> float:
    """Return the mean box IoU on the frames that the tubes share, multiplied by their temporal IoU."""
    start, end = max(first.start, second.start), min(first.end, second.end)
    if end - start <= int(inclusive):  # YOWOv2's code requires two shared frames
        return 0.0
    first_boxes, second_boxes = (tube.boxes[start - tube.start : end - tube.start] for tube in (first, second))
    union_length = max(first.end, second.end) - min(first.start, second.start)
    return float(compute_iou(first_boxes, second_boxes, inclusive=inclusive).sum() / union_length)


def _interpolate_tube(frame_indices: list[int], boxes: list[np.ndarray], score: float = 1.0) -> Tube:
    all_indices = np.arange(frame_indices[0], frame_indices[-1] + 1)
    coordinates = [np.interp(all_indices, frame_indices, values) for values in np.array(boxes).T]
    return Tube(frame_indices[0], np.stack(coordinates, axis=1), score)


def build_true_tubes(frames: Sequence[ScoredFrame], class_index: int) -> list[Tube]:
    """Return one tube for each run of consecutive `frames` in which a person has the label `class_index`.

    Boxes without a person ID are linked by IoU.
    """
    tracker = IouTracker(min_iou=0.01, timeout_frames=0)
    runs_by_person: dict[int, list[tuple[int, list[np.ndarray]]]] = defaultdict(list)  # each run is (start, boxes)
    for frame_index, frame in enumerate(frames):
        has_label = frame.true_labels[:, class_index] > 0
        boxes, person_ids = frame.true_boxes[has_label], frame.true_ids[has_label]
        if (lacks_id := person_ids < 0).any():
            person_ids[lacks_id] = -1 - np.array(tracker.assign_ids(boxes[lacks_id], frame_index))
        for box, person_id in zip(boxes, person_ids.tolist(), strict=True):
            runs = runs_by_person[person_id]
            if not runs or runs[-1][0] + len(runs[-1][1]) != frame_index:
                runs.append((frame_index, []))
            runs[-1][1].append(box)
    return [Tube(start, np.array(boxes)) for runs in runs_by_person.values() for start, boxes in runs]


def link_boxes_by_iou(frames: Sequence[ScoredFrame], class_index: int) -> list[Tube]:
    """Link the detections of `class_index` with an IouTracker.

    A tube extends from its first detection to its last. Its score is the mean over its frames, where a gap scores 0.
    """
    tracker = IouTracker(timeout_frames=_MAX_GAP_FRAMES)
    tracks: dict[int, list[tuple[int, np.ndarray, float]]] = defaultdict(list)
    for frame_index, frame in enumerate(frames):
        boxes, scores = frame.get_detections(class_index)
        if len(boxes):
            for track_id, box, score in zip(tracker.assign_ids(boxes, frame_index), boxes, scores, strict=True):
                tracks[track_id].append((frame_index, box, score))
    tubes = []
    for detections in tracks.values():
        if len(detections) >= min(_MIN_TUBE_LENGTH, len(frames)):
            frame_indices, track_boxes, track_scores = map(list, zip(*detections, strict=True))
            mean_score = sum(track_scores) / (frame_indices[-1] - frame_indices[0] + 1)
            tubes.append(_interpolate_tube(frame_indices, track_boxes, mean_score))
    return tubes


def _find_viterbi_path(candidates: list[np.ndarray]) -> list[int]:
    """Return the row index in each frame of the best path. `candidates` holds each frame's (N, 5) boxes and scores."""
    path_scores = np.zeros(len(candidates[0]))
    backpointers = []
    for previous, current in pairwise(candidates):
        previous_scores, current_scores = previous[:, 4:], current[:, 4]
        ious = compute_iou(previous[:, None, :4], current[:, :4], inclusive=True)
        link_scores = ious + previous_scores + current_scores + 0.5 * previous_scores * current_scores
        extended_scores = path_scores[:, None] + link_scores
        backpointers.append(extended_scores.argmax(axis=0))
        path_scores = extended_scores.max(axis=0)
    path = [int(path_scores.argmax())]
    for previous_indices in reversed(backpointers):
        path.append(int(previous_indices[path[-1]]))
    return path[::-1]


def link_boxes_by_viterbi(frames: Sequence[ScoredFrame], class_index: int) -> list[Tube]:
    """Link the detections of `class_index` as YOWOv2 does: up to three best paths, each spanning all `frames`."""
    detections = [np.column_stack(frame.get_detections(class_index)) for frame in frames]
    nonempty_indices = np.flatnonzero([len(rows) for rows in detections])
    if not len(nonempty_indices):
        return []
    # A frame without detections uses those of the nearest frame that has some, the earlier frame on a tie.
    midpoints = (nonempty_indices[1:] + nonempty_indices[:-1]) / 2
    nearest_indices = nonempty_indices[np.searchsorted(midpoints, np.arange(len(detections)))]
    candidates = [detections[index] for index in nearest_indices]
    tubes: list[Tube] = []
    while len(tubes) < _MAX_PATHS and all(len(rows) for rows in candidates):
        path = _find_viterbi_path(candidates)
        path_rows = np.array([rows[index] for rows, index in zip(candidates, path, strict=True)])
        tubes.append(Tube(0, path_rows[:, :4], float(path_rows[:, 4].mean())))
        candidates = [np.delete(rows, index, axis=0) for rows, index in zip(candidates, path, strict=True)]
    tubes.sort(key=lambda tube: -tube.score)
    ious = np.array([[compute_tube_iou(first, second, inclusive=True) for second in tubes] for first in tubes])
    return [tubes[index] for index in get_kept_indices(assign_nms_groups(ious > _TUBE_NMS_IOU))]
