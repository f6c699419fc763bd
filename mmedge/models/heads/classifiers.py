"""Heads that classify the actions in a whole frame, or in each person's box."""

import math
from typing import ClassVar

import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from torch import Tensor, nn
from torch.nn import functional

from mmedge.core.scores import Activation, compute_box_weights
from mmedge.core.types import Task
from mmedge.models.streaming.state_context import StateContext
from mmedge.utils.errors import MMEdgeError

_LOSS_FUNCTIONS = {
    "bce": lambda logits, labels: functional.binary_cross_entropy_with_logits(logits, labels, reduction="sum"),
    "mse": lambda logits, labels: functional.mse_loss(logits.sigmoid(), labels, reduction="sum"),
    "ce": lambda logits, labels: functional.cross_entropy(
        logits, labels / labels.sum(dim=1, keepdim=True).clamp(min=1), reduction="sum"
    ),
}


class ClassificationHead(nn.Module):
    """The base class of the classification heads.

    `loss` is "bce" or "mse" on each action's sigmoid, or "ce" on the softmax over actions.
    """

    task: ClassVar[Task]

    def __init__(
        self, in_channels: int, num_classes: int, dropout: float, loss: str, label_smoothing: float, bands: int = 1
    ) -> None:
        super().__init__()
        if loss not in _LOSS_FUNCTIONS:
            raise MMEdgeError(f"loss must be one of {', '.join(_LOSS_FUNCTIONS)}, got {loss!r}.")
        self.num_classes = num_classes
        self.dropout = dropout
        self.label_smoothing = label_smoothing
        self._loss_name = loss
        self.activation: Activation = "softmax" if loss == "ce" else "sigmoid"
        self.classifier = nn.Linear(in_channels, bands * num_classes)
        nn.init.normal_(self.classifier.weight, std=0.01)
        nn.init.constant_(self.classifier.bias, -math.log(num_classes))  # the initial sigmoid scores sum to about 1

    def get_history_length(self, window_length: int) -> int:
        """Return the number of previous frames whose features the head reads, for `StateContext.window_length`."""
        return 0

    def get_logits_and_labels(
        self, logits: Tensor, sample: ActionDataSample, lead_in_length: int
    ) -> tuple[Tensor, Tensor]:
        """Return (N, classes) logits and labels, from the (T, ...) `logits` of a clip's frames after the lead-in."""
        raise NotImplementedError

    def loss(self, logits: Tensor, samples: list[ActionDataSample], lead_in_length: int) -> dict[str, Tensor]:
        pairs = [
            self.get_logits_and_labels(clip_logits, sample, lead_in_length)
            for clip_logits, sample in zip(logits.float(), samples, strict=True)
        ]
        labelled_logits, labels = (torch.cat(parts) for parts in zip(*pairs, strict=True))
        labels = labels * (1 - self.label_smoothing) + self.label_smoothing / self.num_classes
        return dict(loss_cls=_LOSS_FUNCTIONS[self._loss_name](labelled_logits, labels) / max(len(labels), 1))


@MODELS.register_module()
class WholeFrameHead(ClassificationHead):
    """Outputs (N, classes) logits. The video's label is the training target of every frame of a clip."""

    task = "whole_frame"

    def __init__(
        self, *, in_channels: int, num_classes: int, dropout: float = 0.5, loss: str = "ce", label_smoothing: float = 0
    ) -> None:
        super().__init__(in_channels, num_classes, dropout, loss, label_smoothing)

    def forward(self, features: Tensor, context: StateContext) -> Tensor:
        return self.classifier(functional.dropout(self.pool_features(features, context), self.dropout, self.training))

    def pool_features(self, features: Tensor, context: StateContext) -> Tensor:
        return features.mean(dim=(2, 3))

    def get_logits_and_labels(
        self, logits: Tensor, sample: ActionDataSample, lead_in_length: int
    ) -> tuple[Tensor, Tensor]:
        if "gt_label" not in sample:
            raise MMEdgeError("A whole-frame head requires a label for each video. Train it on an ActionVideoDataset.")
        return logits, functional.one_hot(sample.gt_label, self.num_classes).to(logits).expand_as(logits)


@MODELS.register_module()
class PerPersonHead(ClassificationHead):
    """Classifies each box from the mean features of `bands` horizontal strips, top to bottom.

    The classifier is linear, so it commutes with pooling. The head outputs an (N, h, w, bands, classes) map of logits
    from which each box is pooled, and the exported graph needs no box input.
    """

    task = "per_person"

    def __init__(
        self,
        *,
        in_channels: int,
        num_classes: int,
        dropout: float = 0.5,
        loss: str = "bce",
        label_smoothing: float = 0,
        bands: int = 3,
    ) -> None:
        super().__init__(in_channels, num_classes, dropout, loss, label_smoothing, bands)

    def forward(self, features: Tensor, context: StateContext) -> Tensor:
        # Dropping entire channels is equivalent to dropout after pooling.
        features = functional.dropout2d(features, self.dropout, self.training)
        logits = functional.conv2d(features, self.classifier.weight[:, :, None, None], self.classifier.bias)
        return logits.permute(0, 2, 3, 1).reshape(len(logits), *map(int, logits.shape[2:]), -1, self.num_classes)

    def get_logits_and_labels(
        self, logits: Tensor, sample: ActionDataSample, lead_in_length: int
    ) -> tuple[Tensor, Tensor]:
        if "gt_label" in sample:
            raise MMEdgeError("PerPersonHead requires labelled boxes. Train it on an ActionBoxDataset.")
        instances = sample.gt_instances
        instances = instances[(instances.frames >= lead_in_length) & (instances.labels[:, 0] >= 0)]
        weights = compute_box_weights(instances.bboxes.numpy(force=True), sample.img_shape[::-1], logits.shape[1:4])
        logit_maps = logits[instances.frames - lead_in_length].flatten(1, 3)
        return (torch.from_numpy(weights).to(logit_maps)[:, :, None] * logit_maps).sum(dim=1), instances.labels
