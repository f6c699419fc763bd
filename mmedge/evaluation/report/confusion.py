"""The confusion matrix at the configured thresholds, and the frames with the most severe mispredictions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from mmedge.core.boxes import compute_iou, match_greedy
from mmedge.core.results import compute_threshold_mask
from mmedge.evaluation.report.replay import KeyFrameResult
from mmedge.evaluation.scoring.frame_map import MIN_IOU, ScoredFrame

BACKGROUND_CLASS = -1  # the class index for no action
_MAX_EXAMPLES = 8  # per error type
_EXAMPLE_INTERVAL_SECONDS = 3.0  # a video has at most one example of a confusion per interval


class PredictionOutcome(NamedTuple):
    true_class: int
    predicted_class: int
    severity: float  # the score of a wrong prediction, 1 minus the true class's score for a miss, or 0 if correct


class Misprediction(NamedTuple):
    outcome: PredictionOutcome
    result: KeyFrameResult


def compute_outcomes(frame: ScoredFrame, thresholds: np.ndarray) -> Iterator[PredictionOutcome]:
    """Yield an outcome for each action in `frame` that is labelled, or predicted at `thresholds`.

    A person's missed actions are paired with the wrong actions predicted for that person, highest score first.
    """
    is_predicted = compute_threshold_mask(frame.scores, thresholds)
    ious = compute_iou(frame.boxes[:, None], frame.true_boxes)
    matches = match_greedy(ious * is_predicted.any(axis=1, keepdims=True), MIN_IOU)
    for person_index, labels in enumerate(frame.true_labels):
        scores = frame.scores[ious[:, person_index] >= MIN_IOU].max(axis=0, initial=0)
        predictions = is_predicted[matches[person_index]] if person_index in matches else np.zeros_like(labels)
        for class_index in np.flatnonzero(labels & predictions).tolist():
            yield PredictionOutcome(class_index, class_index, 0)
        missed_classes = np.flatnonzero(labels & ~predictions).tolist()
        wrong_classes = sorted(np.flatnonzero(predictions & ~labels).tolist(), key=lambda index: -scores[index])
        for true_class, predicted_class in zip_longest(missed_classes, wrong_classes, fillvalue=BACKGROUND_CLASS):
            severity = 1 - scores[true_class] if predicted_class == BACKGROUND_CLASS else scores[predicted_class]
            yield PredictionOutcome(true_class, predicted_class, float(severity))
    for box_index, class_index in np.argwhere(is_predicted).tolist():
        if box_index not in matches.values():
            yield PredictionOutcome(BACKGROUND_CLASS, class_index, float(frame.scores[box_index, class_index]))


def count_confusions(
    results: Sequence[KeyFrameResult], thresholds: np.ndarray
) -> tuple[Counter[tuple[int, int]], list[Misprediction]]:
    """Return the count of each (true, predicted) class pair, and example mispredictions.

    Mispredictions are grouped by class pair, video and time interval. Each group contributes its most severe member,
    in descending order of the group's total severity, so confident and long-lasting errors come first.
    """
    counts: Counter[tuple[int, int]] = Counter()
    groups: dict[tuple[object, ...], list[Misprediction]] = defaultdict(list)
    for result in results:
        interval_index = result.key_frame.time // _EXAMPLE_INTERVAL_SECONDS
        for outcome in compute_outcomes(result.scored_frame, thresholds):
            class_pair = outcome.true_class, outcome.predicted_class
            counts[class_pair] += 1
            if outcome.true_class != outcome.predicted_class:
                groups[class_pair, result.key_frame.video, interval_index].append(Misprediction(outcome, result))
    sorted_groups = sorted(groups.values(), key=lambda group: -sum(member.outcome.severity for member in group))
    return counts, [max(group, key=lambda member: member.outcome.severity) for group in sorted_groups]


def select_diverse_examples(mispredictions: Sequence[Misprediction]) -> list[Misprediction]:
    """Return up to `_MAX_EXAMPLES` of the sorted `mispredictions`, in round-robin order over their videos."""
    counts_by_video: Counter[str] = Counter()
    ranks_in_video = []
    for misprediction in mispredictions:
        video = misprediction.result.key_frame.video
        ranks_in_video.append(counts_by_video[video])
        counts_by_video[video] += 1
    return [mispredictions[index] for index in np.argsort(ranks_in_video, kind="stable")[:_MAX_EXAMPLES]]
