"""Frame-mAP and video-mAP as an MMEngine metric, under a named protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from mmaction.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from mmedge.evaluation.scoring.frame_map import ScoredFrame, compute_frame_ap
from mmedge.evaluation.scoring.tubes import link_boxes_by_iou, link_boxes_by_viterbi
from mmedge.evaluation.scoring.video_map import Linker, compute_video_ap
from mmedge.utils.errors import MMEdgeError


@dataclass(frozen=True)
class _Protocol:
    includes_idle_frames: bool = True  # whether detections in frames without an action lower frame-mAP
    uses_integer_pixels: bool = False  # whether detections are rounded, and areas include both edges
    frame_stride: int = 1  # frame-mAP covers only key frames whose index is a multiple of this
    linker: Linker = link_boxes_by_iou


_PROTOCOLS = {
    "mmedge": _Protocol(),
    "labelled_frames": _Protocol(includes_idle_frames=False),
    "yowov2_ucf24": _Protocol(includes_idle_frames=False, uses_integer_pixels=True, linker=link_boxes_by_viterbi),
    "yowov2_ava": _Protocol(includes_idle_frames=False, frame_stride=4),
}


@METRICS.register_module()
class ActionBoxMetric(BaseMetric):
    """Reports `frame_mAP`, and `video_mAP@t` for each t in `video_ious`, as percentages. See docs/scores.md."""

    default_prefix = "action"

    def __init__(
        self, *, protocol: str = "mmedge", frame_iou: float = 0.5, video_ious: Sequence[float] = (), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if protocol not in _PROTOCOLS:
            raise MMEdgeError(f"protocol must be one of {', '.join(_PROTOCOLS)}, got {protocol!r}.")
        self.protocol, self.frame_iou, self.video_ious = _PROTOCOLS[protocol], frame_iou, video_ious

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            boxes, scores = (sample["pred_instances"][key].numpy(force=True) for key in ("bboxes", "scores"))
            ground_truth = (sample["truth"][key] for key in ("boxes", "labels", "ids"))
            self.results.append(ScoredFrame(sample["video_id"], sample["frame"], boxes, scores, *ground_truth))

    def compute_metrics(self, results: list[ScoredFrame]) -> dict[str, float]:
        protocol, classes = self.protocol, self.dataset_meta["classes"]
        class_indices = self.dataset_meta.get("scored_classes") or range(len(classes))
        inclusive = protocol.uses_integer_pixels
        frames = [
            replace(frame, boxes=frame.boxes.round()) if protocol.uses_integer_pixels else frame
            for frame in results
            if frame.frame_index % protocol.frame_stride == 0
            and (protocol.includes_idle_frames or frame.true_labels[:, class_indices].any())
        ]
        frame_aps = compute_frame_ap(frames, class_indices, self.frame_iou, inclusive=inclusive) if frames else {}
        if not frame_aps:
            raise MMEdgeError("Cannot compute frame-mAP: the split has no labelled action.")
        table = ", ".join(f"{classes[class_index]} {100 * ap:.1f}" for class_index, ap in frame_aps.items())
        print_log(f"Frame AP: {table}", logger="current")

        metrics = {"frame_mAP": 100 * fmean(frame_aps.values())}
        if self.video_ious:
            video_aps = compute_video_ap(results, class_indices, self.video_ious, protocol.linker, inclusive=inclusive)
            metrics |= {f"video_mAP@{min_iou}": 100 * fmean(aps.values()) for min_iou, aps in video_aps.items()}
        return metrics
