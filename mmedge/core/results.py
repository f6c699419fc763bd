"""Per-frame results: a model's scores, and the tracked and thresholded form that outputs receive."""

from typing import NamedTuple

import numpy as np

from mmedge.core.detections import Detections
from mmedge.core.scores import Actions

type Result = Detections | Actions
type ActionScores = dict[str, float]  # by action name, in descending order of score


class Person(NamedTuple):
    id: int
    box: list[float]  # x1, y1, x2, y2 in source pixels
    score: float
    actions: ActionScores


class FrameResult(NamedTuple):
    """A whole-frame model sets `actions` and has no `people`. For every other model, `actions` is None."""

    people: list[Person]
    actions: ActionScores | None = None


def compute_threshold_mask(scores: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """Return a mask of the `scores` that reach `threshold`. A score of 0 never passes, even at a threshold of 0."""
    return (scores >= threshold) & (scores > 0)


def map_class_scores(scores: np.ndarray, classes: list[str], threshold: float | np.ndarray) -> ActionScores:
    """Return the `scores` that reach `threshold`, by class name."""
    indices = sorted(np.flatnonzero(compute_threshold_mask(scores, threshold)), key=lambda index: -scores[index])
    return {classes[index]: round(float(scores[index]), 4) for index in indices}
