"""A tracker that links boxes by IoU only, as the video-mAP protocols specify."""

import numpy as np

from mmedge.core.boxes import compute_iou, match_greedy


class IouTracker:
    """Assigns each box to the track whose last box has the highest IoU with it, if that reaches `min_iou`.

    A track ends when it has had no box for more than `timeout_frames` frames.
    """

    def __init__(self, *, min_iou: float = 0.3, timeout_frames: int = 15) -> None:
        self._min_iou = min_iou
        self._timeout_frames = timeout_frames
        self._tracks: dict[int, tuple[np.ndarray, int]] = {}  # the last box and its frame index, by track ID
        self._next_id = 0

    def assign_ids(self, boxes: np.ndarray, frame_index: int) -> list[int]:
        """Update the tracks with the (N, 4) `boxes` of a frame, and return each box's track ID. IDs start at 0."""
        self._tracks = {
            track_id: (box, last_index)
            for track_id, (box, last_index) in self._tracks.items()
            if frame_index - last_index <= self._timeout_frames + 1
        }
        active_ids = list(self._tracks)
        last_boxes = np.array([box for box, _ in self._tracks.values()]).reshape(-1, 1, 4)
        matches = match_greedy(compute_iou(last_boxes, boxes), self._min_iou)
        track_ids = []
        for box_index, box in enumerate(boxes):
            if box_index in matches:
                track_id = active_ids[matches[box_index]]
            else:
                track_id = self._next_id
                self._next_id += 1
            self._tracks[track_id] = box, frame_index
            track_ids.append(track_id)
        return track_ids
