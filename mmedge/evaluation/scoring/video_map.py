"""Video-mAP: average precision over tubes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mmedge.evaluation.scoring.frame_map import ScoredFrame, compute_average_precision
from mmedge.evaluation.scoring.tubes import Tube, build_true_tubes, compute_tube_iou

type Linker = Callable[[Sequence[ScoredFrame], int], list[Tube]]  # takes a video's frames and a class index


def _match_tubes(ious: np.ndarray, min_iou: float) -> list[bool]:
    """Return whether each predicted tube is a true positive.

    `ious` is (predicted, ground truth), with rows in descending order of score. Each predicted tube matches the
    unmatched ground-truth tube with the highest IoU, if that reaches `min_iou`.
    """
    is_unmatched = np.ones(ious.shape[1], bool)
    is_true_positive = []
    for row in ious:
        unmatched_ious = row * is_unmatched
        is_true_positive.append(bool(unmatched_ious.max(initial=0) >= min_iou))
        if is_true_positive[-1]:
            is_unmatched[unmatched_ious.argmax()] = False
    return is_true_positive


def compute_video_ap(
    frames: Iterable[ScoredFrame],
    class_indices: Iterable[int],
    min_ious: Sequence[float],
    linker: Linker,
    *,
    inclusive: bool,
) -> dict[float, dict[int, float]]:
    """Return, for each of `min_ious`, the AP of each of `class_indices` that occurs in the ground truth."""
    videos: dict[str, list[ScoredFrame]] = defaultdict(list)
    for frame in sorted(frames, key=lambda frame: frame.frame_index):
        videos[frame.video].append(frame)
    label_counts, score_sums = {}, {}
    for name, video_frames in videos.items():
        label_counts[name] = np.concatenate([frame.true_labels for frame in video_frames]).sum(axis=0)
        score_sums[name] = np.concatenate([frame.scores for frame in video_frames]).sum(axis=0)

    aps: dict[float, dict[int, float]] = {min_iou: {} for min_iou in min_ious}
    for class_index in class_indices:
        scores, iou_matrices, ground_truth_count = [], [], 0
        for name, video_frames in videos.items():
            true_tubes = build_true_tubes(video_frames, class_index) if label_counts[name][class_index] else []
            tubes = linker(video_frames, class_index) if score_sums[name][class_index] else []
            tubes = sorted(tubes, key=lambda tube: -tube.score)
            ious = [compute_tube_iou(tube, other, inclusive=inclusive) for tube in tubes for other in true_tubes]
            iou_matrices.append(np.reshape(ious, (len(tubes), len(true_tubes))))
            scores += [tube.score for tube in tubes]
            ground_truth_count += len(true_tubes)
        if not ground_truth_count:
            continue
        for min_iou in min_ious:
            matches = [is_match for matrix in iou_matrices for is_match in _match_tubes(matrix, min_iou)]
            is_true_positive = np.array(matches, bool)
            aps[min_iou][class_index] = compute_average_precision(
                np.array(scores), is_true_positive, ground_truth_count
            )
    return aps
