"""Decodes a model's outputs into a sample's prediction, with the same code as the runtime."""

from collections.abc import Mapping

import numpy as np
import torch
from mmaction.structures import ActionDataSample
from mmengine.structures import InstanceData

from mmedge.core.detections import SelectionConfig, select_detections
from mmedge.core.scores import Activation, apply_activation, pool_boxes
from mmedge.core.types import Task
from mmedge.utils.errors import MMEdgeError


def set_detections(
    sample: ActionDataSample,
    outputs: Mapping[str, np.ndarray],
    selection: SelectionConfig,
    input_size: tuple[int, int],
    activation: Activation = "sigmoid",
) -> ActionDataSample:
    """Decode one frame's `outputs` into `sample.pred_instances`. `input_size` is (width, height)."""
    height, width = sample.get("ori_shape", input_size[::-1])
    content_fraction = sample.get("content_fraction", 1)
    detections = select_detections(outputs, selection, input_size, (width, height), activation, content_fraction)
    sample.pred_instances = InstanceData(
        bboxes=torch.from_numpy(detections.boxes),
        scores=torch.from_numpy(detections.scores),
        confidences=torch.from_numpy(detections.confidences),
    )
    return sample


def set_scores(sample: ActionDataSample, logits: np.ndarray, task: Task, activation: Activation) -> ActionDataSample:
    """Decode `logits` into the prediction fields of `sample`.

    `logits` is (T, classes) if `task` is "whole_frame", and (T, h, w, bands, classes) if it is "per_person".
    """
    if task == "whole_frame":
        sample.frame_scores = torch.from_numpy(apply_activation(logits, activation))
        return sample.set_pred_score(sample.frame_scores.mean(dim=0))
    if "truth" not in sample and "person_boxes" not in sample:
        raise MMEdgeError("A per-person head needs boxes. Set each sample's person_boxes to an (N, 4) array.")
    boxes = np.asarray(sample.person_boxes if "person_boxes" in sample else sample.truth["boxes"], np.float32)
    class_map = logits[sample.get("key_index", -1)]
    box_logits = pool_boxes(class_map, boxes, sample.ori_shape[::-1], sample.get("content_fraction", 1))
    scores = apply_activation(box_logits, activation)
    sample.pred_instances = InstanceData(bboxes=torch.from_numpy(boxes), scores=torch.from_numpy(scores))
    return sample
