"""YOWOv2's fusion head and its losses."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from mmaction.registry import MODELS
from mmengine.dist import all_reduce
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import generalized_box_iou_loss

from mmedge.core.detections import STRIDES
from mmedge.models.heads.channel_encoder import ChannelEncoder
from mmedge.models.heads.simota import Targets, assign_targets
from mmedge.models.layers import ConvFactory, flatten_feature_maps

_PRIOR_LOGIT = -math.log(99)  # the initial scores are 1%
_MAX_LOG_SIZE = 8.0  # a box of e^8 cells is far larger than any image; the limit only keeps exp finite


class DenseOutput(NamedTuple):
    """A prediction for each of P points, in row-major order, finest level first."""

    conf: Tensor  # (B, P, 1) logits
    cls: Tensor  # (B, P, classes) logits
    box: Tensor  # (B, P, 4) corners in input pixels


def _build_anchor_points(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the cell centres (P, 2) as x and y, and the strides (P, 1), for an input of `height` by `width`."""
    points = torch.tensor(
        [
            ((column + 0.5) * stride, (row + 0.5) * stride, stride)
            for stride in STRIDES
            for row in range(height // stride)
            for column in range(width // stride)
        ],
        device=device,
    )
    return points[:, :2], points[:, 2:]


class FusionLevel(nn.Module):
    """Predicts one level. With `decoupled`, the class and box branches have separate channel encoders."""

    def __init__(
        self,
        conv_factory: ConvFactory,
        in_channels: int,
        motion_channels: int,
        width: int,
        class_count: int,
        motion_scale: int,
        decoupled: bool,
        depth: int,
    ) -> None:
        super().__init__()
        self.decouplers = nn.ModuleList(
            [conv_factory.build_tower(in_channels, depth) for _ in range(2)] if decoupled else [nn.Identity()]
        )
        self.encoders = nn.ModuleList(
            ChannelEncoder(conv_factory, in_channels + motion_channels, width, motion_scale) for _ in self.decouplers
        )
        self.cls_tower = conv_factory.build_tower(width, depth)
        self.reg_tower = conv_factory.build_tower(width, depth)
        self.conf_pred = nn.Conv2d(width, 1, 1)
        self.cls_pred = nn.Conv2d(width, class_count, 1)
        self.reg_pred = nn.Conv2d(width, 4, 1)
        for predictor in (self.conf_pred, self.cls_pred):
            nn.init.constant_(predictor.get_parameter("bias"), _PRIOR_LOGIT)

    def forward(self, features: Tensor, motion: Tensor) -> list[Tensor]:
        fused = [
            encoder(decoupler(features), motion)
            for decoupler, encoder in zip(self.decouplers, self.encoders, strict=True)
        ]
        class_features, box_features = self.cls_tower(fused[0]), self.reg_tower(fused[-1])
        return [self.conf_pred(box_features), self.cls_pred(class_features), self.reg_pred(box_features)]


@MODELS.register_module()
class FusionHead(nn.Module):
    """Fuses features at strides 8, 16 and 32 with motion features at stride 32, and predicts a box at every point.

    `depth` is the number of 3x3 convolutions in each tower.
    """

    def __init__(
        self,
        *,
        in_channels: int,
        motion_channels: int,
        num_classes: int,
        width: int,
        activation: str,
        separable: bool = False,
        decoupled: bool = True,
        depth: int = 2,
        conf_weight: float = 1.0,
        cls_weight: float = 1.0,
        box_weight: float = 5.0,
    ) -> None:
        super().__init__()
        self.num_classes, self.motion_channels = num_classes, motion_channels
        self.conf_weight, self.cls_weight, self.box_weight = conf_weight, cls_weight, box_weight
        conv_factory = ConvFactory(activation, separable)
        self.levels = nn.ModuleList(
            FusionLevel(
                conv_factory, in_channels, motion_channels, width, num_classes, STRIDES[-1] // stride, decoupled, depth
            )
            for stride in STRIDES
        )

    def forward(self, features: Sequence[Tensor], motion: Tensor) -> DenseOutput:
        outputs = [level(level_features, motion) for level, level_features in zip(self.levels, features, strict=True)]
        conf, cls, reg = (flatten_feature_maps(level_maps).float() for level_maps in zip(*outputs, strict=True))
        height, width = (int(side) * STRIDES[-1] for side in motion.shape[2:])
        centres, strides = _build_anchor_points(height, width, reg.device)
        centres = centres + reg[..., :2] * strides
        half_sizes = reg[..., 2:].clamp(max=_MAX_LOG_SIZE).exp() * (strides / 2)
        return DenseOutput(conf, cls, torch.cat([centres - half_sizes, centres + half_sizes], dim=-1))

    def loss(
        self, output: DenseOutput, gt_instances: Sequence[InstanceData], height: int, width: int
    ) -> dict[str, Tensor]:
        """Return the confidence, class and box losses.

        Each item of `gt_instances` holds an image's `bboxes` (N, 4) in input pixels and `labels` (N, classes). N may
        be 0.
        """
        conf, cls, box = output
        targets = self._build_padded_targets(gt_instances, box)
        centres, strides = _build_anchor_points(height, width, box.device)
        with torch.autocast(box.device.type, enabled=False):
            positive_mask, target_indices, iou = assign_targets(conf, cls, box, centres, strides, targets)
        matched_indices = (positive_mask.nonzero()[:, 0], target_indices[positive_mask])
        positive_count = positive_mask.sum().float()
        all_reduce(positive_count, "mean")
        positive_count = positive_count.clamp(min=1)

        labels = targets.labels[matched_indices]
        soft_labels = labels.clamp(min=0) * iou[positive_mask][:, None]
        known_mask = (labels >= 0).to(labels)
        conf_loss = binary_cross_entropy_with_logits(conf[..., 0], positive_mask.float(), reduction="sum")
        cls_loss = binary_cross_entropy_with_logits(cls[positive_mask], soft_labels, weight=known_mask, reduction="sum")
        box_loss = generalized_box_iou_loss(box[positive_mask], targets.boxes[matched_indices], reduction="sum")
        return {
            "loss_conf": self.conf_weight * conf_loss / positive_count,
            "loss_cls": self.cls_weight * cls_loss / positive_count,
            "loss_box": self.box_weight * box_loss / positive_count,
        }

    def _build_padded_targets(self, gt_instances: Sequence[InstanceData], like: Tensor) -> Targets:
        """Pad `gt_instances` to a batch with the dtype and device of `like`."""

        def pad_tensors(tensors: list[Tensor]) -> Tensor:
            batch = pad_sequence([tensor.to(like) for tensor in tensors], batch_first=True)
            return nn.functional.pad(batch, (0, 0, 0, 1))  # keeps the target axis non-empty in a batch without boxes

        boxes = pad_tensors([instances.bboxes for instances in gt_instances])
        labels = pad_tensors([instances.labels for instances in gt_instances])
        return Targets(boxes, labels, valid_mask=(boxes[..., 2:] > boxes[..., :2]).all(-1))
