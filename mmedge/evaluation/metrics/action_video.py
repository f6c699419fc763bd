"""Top-1 and top-5 accuracy for videos with one action label each."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from mmaction.evaluation import top_k_accuracy
from mmaction.registry import METRICS
from mmengine.evaluator import BaseMetric


@METRICS.register_module()
class ActionVideoMetric(BaseMetric):
    """Reports accuracies as percentages. A video's score is the mean of its frames' scores.

    `frame_top1` is the accuracy over individual frames, and `end_top1` the accuracy on each video's last frame.
    """

    default_prefix = "action"

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            scores, label = sample["frame_scores"].numpy(force=True), int(sample["gt_label"])
            self.results.append((sample["video_id"], label, scores.sum(axis=0), scores.argmax(axis=1) == label))

    def compute_metrics(self, results: list[tuple[str, int, np.ndarray, np.ndarray]]) -> dict[str, float]:
        score_sums: dict[tuple[str, int], Any] = defaultdict(float)
        for video, label, scores, _ in results:
            score_sums[video, label] += scores
        top1, top5 = top_k_accuracy(list(score_sums.values()), [label for _, label in score_sums], (1, 5))
        is_frame_correct = np.concatenate([is_correct for *_, is_correct in results])
        # The segments of a video are in order, so its last segment overwrites the others.
        is_last_frame_correct = list({video: is_correct[-1] for video, *_, is_correct in results}.values())
        accuracies = dict(
            top1=top1, top5=top5, frame_top1=is_frame_correct.mean(), end_top1=np.mean(is_last_frame_correct)
        )
        return {name: 100 * float(accuracy) for name, accuracy in accuracies.items()}
