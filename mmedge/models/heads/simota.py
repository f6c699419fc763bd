"""SimOTA label assignment for one-hot and multi-hot labels, vectorized over the batch."""

from typing import NamedTuple

import torch
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor

_CENTRE_RADIUS = 2.5  # in strides
_MAX_POINTS_PER_TARGET = 10
_BOX_WEIGHT = 3.0
_OFF_CENTRE_COST = 1e5


class Targets(NamedTuple):
    """A batch's ground-truth boxes, padded to G boxes per image."""

    boxes: Tensor  # (B, G, 4) corners in input pixels
    labels: Tensor  # (B, G, classes) of 0 and 1, or negative for a person whose actions are unknown
    valid_mask: Tensor  # (B, G), false for padding


class Assignment(NamedTuple):
    positive_mask: Tensor  # (B, P) whether the point has a target
    target_indices: Tensor  # (B, P) the index of the point's target
    iou: Tensor  # (B, P) the IoU of that target and the point's predicted box


@torch.no_grad()
def assign_targets(
    conf: Tensor, cls: Tensor, box: Tensor, centres: Tensor, strides: Tensor, targets: Targets
) -> Assignment:
    """Assign to each ground-truth box the points that predict it at the lowest cost.

    `conf` (B, P, 1) and `cls` (B, P, classes) are logits; `box` (B, P, 4), `centres` (P, 2) and `strides` (P, 1)
    are in input pixels.
    """
    top_left, bottom_right = targets.boxes[:, :, None, :2], targets.boxes[:, :, None, 2:]
    valid_mask = targets.valid_mask[..., None]
    in_box = ((centres > top_left) & (centres < bottom_right)).all(-1) & valid_mask
    near_centre = ((centres - (top_left + bottom_right) / 2).abs() < _CENTRE_RADIUS * strides).all(-1) & valid_mask
    eligible = (in_box | near_centre).any(1, keepdim=True) & valid_mask
    iou = bbox_overlaps(targets.boxes, box) * eligible

    # Cross-entropy summed over classes is linear in the label, so one product covers every pair.
    scores = (cls.sigmoid() * conf.sigmoid()).sqrt()
    log_positive, log_negative = scores.log().clamp(min=-100), (-scores).log1p().clamp(min=-100)
    cost = targets.labels @ (log_negative - log_positive).transpose(1, 2) - log_negative.sum(-1)[:, None]
    cost = torch.where(targets.labels[..., :1] < 0, -conf.sigmoid().log().clamp(min=-100).transpose(1, 2) / 2, cost)
    cost = cost - _BOX_WEIGHT * (iou + 1e-8).log() + _OFF_CENTRE_COST * ~(in_box & near_centre)
    cost = cost.masked_fill(~eligible, torch.inf)

    max_points = min(_MAX_POINTS_PER_TARGET, cost.shape[-1])
    dynamic_k = iou.topk(max_points).values.sum(-1, keepdim=True).floor().clamp(min=1)
    in_top_k = torch.arange(max_points, device=cost.device) < dynamic_k
    lowest_cost_indices = cost.topk(max_points, largest=False).indices
    matches = torch.zeros_like(in_box).scatter(-1, lowest_cost_indices, in_top_k) & eligible

    match_counts = matches.sum(1)
    target_indices = torch.where(match_counts > 1, cost.argmin(1), matches.byte().argmax(1))
    return Assignment(match_counts > 0, target_indices, iou.gather(1, target_indices[:, None])[:, 0])
