"""AVA's proposals file, which contains a person detector's boxes for each key frame."""

from pathlib import Path

import numpy as np

from mmedge.core.boxes import compute_iou
from mmedge.data.annotations.schema import NO_ID, KeyFrame, Person
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.safe_pickle import load_pickle

# Both thresholds are those of MMAction2.
_MIN_SCORE = 0.9
_MIN_MATCH_IOU = 0.9


class Proposals:
    """The proposals in `path`, which must have an entry for at least one of `frames`."""

    def __init__(self, path: Path, frames: list[KeyFrame]) -> None:
        self._path = path
        self._boxes = load_pickle(path)
        if not isinstance(self._boxes, dict):
            raise MMEdgeError(f"{path} must contain a dictionary that maps 'VIDEO,SECOND' to boxes.")
        if not any(_format_frame_key(frame) in self._boxes for frame in frames):
            raise MMEdgeError(f"{path} has no boxes for this split, such as the key {_format_frame_key(frames[0])!r}.")

    def get_boxes(self, frame: KeyFrame) -> np.ndarray:
        """Return the (N, 4) normalized boxes that reach the minimum score, or else those with the highest score."""
        key = _format_frame_key(frame)
        proposals = np.asarray(self._boxes.get(key, ()), np.float32)
        if not proposals.size:
            return np.zeros((0, 4), np.float32)
        if proposals.ndim != 2 or proposals.shape[1] not in (4, 5) or not (np.abs(proposals) <= 1.5).all():
            raise MMEdgeError(f"{self._path}: {key!r} must be an (N, 4) or (N, 5) array of fractions of the image.")
        if proposals.shape[1] == 4:
            return proposals
        scores = proposals[:, 4]
        return proposals[scores >= min(_MIN_SCORE, scores.max()), :4]

    def match_ground_truth(self, frame: KeyFrame) -> list[Person]:
        """Return the proposals that match a labelled person of `frame`, each with that person's actions."""
        if not frame.people:
            return []
        boxes = self.get_boxes(frame)
        ious = compute_iou(boxes[:, None], np.array([person.box for person in frame.people]))
        return [
            Person(tuple(box), frame.people[person_index].actions, NO_ID)
            for box, person_index, iou in zip(boxes.tolist(), ious.argmax(axis=1), ious.max(axis=1), strict=True)
            if iou >= _MIN_MATCH_IOU
        ]


def _format_frame_key(frame: KeyFrame) -> str:
    return f"{frame.video},{frame.number:04d}"
