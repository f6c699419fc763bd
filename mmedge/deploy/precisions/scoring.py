"""Computes the frame-mAP of one bundle in several precisions, on the same frames."""

import time
from collections.abc import Iterator, Mapping
from statistics import fmean

import numpy as np

from mmedge.core.types import Precision
from mmedge.datasets.transforms.clip import Results
from mmedge.deploy.precisions.segments import VideoSegmentLoader
from mmedge.evaluation.report.replay import build_scored_frame, map_class_columns
from mmedge.evaluation.scoring.frame_map import ScoredFrame, compute_frame_ap
from mmedge.runtime import Model
from mmedge.utils.errors import MMEdgeError

_MAX_FRAMES = 3000
_MAX_SECONDS = 300


def _score_segment(model: Model, samples: list[Results], columns: list[int], class_count: int) -> Iterator[ScoredFrame]:
    """Stream `samples` through `model`. A per-person model receives the ground-truth boxes as its detections.

    `columns` maps each class index of the dataset to a column of the scores.
    """
    sample = samples[0]
    stream = model.stream(detector=lambda rgb: sample["gt_bboxes"])
    for sample in samples:
        if sample["since"] is None:
            stream.reset()
        *_, result = map(stream.push, sample["imgs"], sample["times"])
        actions = [[sample["label"]]] if "label" in sample else map(np.flatnonzero, sample["gt_labels"])
        labels = [[columns[action] for action in row] for row in actions]
        ground_truth = sample["gt_bboxes"], labels, sample["person_ids"]
        yield build_scored_frame(sample["video_id"], sample["frame"], result, *ground_truth, class_count)


def score_precisions(
    models: Mapping[Precision, Model], segments: VideoSegmentLoader
) -> tuple[dict[Precision, float], int]:
    """Return the frame-mAP of each of `models` in percent, and the number of labelled frames that were scored."""
    classes, columns = map_class_columns(models["fp32"].classes, segments.classes)
    scored_frames: dict[Precision, list[ScoredFrame]] = {precision: [] for precision in models}
    frame_count = 0
    deadline = time.monotonic() + _MAX_SECONDS
    for samples in map(list, segments):
        for precision, model in models.items():
            scored_frames[precision] += _score_segment(model, samples, columns, len(classes))
        frame_count += sum(len(sample["imgs"]) for sample in samples)
        if frame_count >= _MAX_FRAMES or time.monotonic() > deadline:
            break
    class_aps = {
        precision: compute_frame_ap(frames, range(len(classes))) for precision, frames in scored_frames.items()
    }
    if not class_aps["fp32"]:
        raise MMEdgeError("The sampled frames have no labelled action.")
    mean_aps = {precision: 100 * fmean(aps.values()) for precision, aps in class_aps.items()}
    return mean_aps, len(scored_frames["fp32"])
