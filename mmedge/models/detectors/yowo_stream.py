"""YOWO-Stream: cached 2D networks with YOWOv2's FPN and fusion head, which detect actions one frame at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from torch import Tensor, nn

from mmedge.core.detections import SelectionConfig, check_input_size, get_frame_outputs
from mmedge.core.scores import Activation
from mmedge.core.types import DEFAULT_THRESHOLD
from mmedge.models.heads.classifiers import PerPersonHead
from mmedge.models.heads.fusion import DenseOutput
from mmedge.models.predictions import set_detections
from mmedge.models.streaming.base import Outputs, StreamModel, flatten_clips, unflatten_clips
from mmedge.models.streaming.state_context import State, StateContext
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.settings import parse_settings


@MODELS.register_module()
class YOWOStream(StreamModel):
    """Outputs YOWOv2's `conf`, `cls` and `box` for each frame, and a `cls_map` that the runtime pools in each box.

    Three classifiers predict a person's actions: the head's, a box classifier on appearance features, and a box
    classifier on motion features. Each has a separate loss; otherwise the appearance features would overfit a small
    dataset before the motion backbone had learned anything.

    Args:
        box_classifier: The arguments of both box classifiers, which are PerPersonHeads.
        recurrent: An optional neck, such as ConvLSTM, on the coarsest level.
        shares: The weights of the head's, appearance and motion logits in their sum.
        motion_weight: The weight of the motion classifier's loss. The head's loss also trains the motion backbone.
        threshold: The score threshold of the exported bundle.
        test_cfg: The fields of `SelectionConfig`.
    """

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        motion_backbone: dict[str, Any],
        neck: dict[str, Any],
        head: dict[str, Any],
        box_classifier: dict[str, Any],
        sampling: dict[str, Any],
        recurrent: dict[str, Any] | None = None,
        shares: Sequence[float] = (1 / 3, 1 / 3, 1 / 3),
        motion_weight: float = 1.0,
        threshold: float = DEFAULT_THRESHOLD,
        pretrained: str | bool | None = None,
        test_cfg: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(backbone, sampling, pretrained)
        if len(shares) != 3:
            raise MMEdgeError(f"model.shares must be three numbers, got {shares}.")
        if not 0 <= threshold <= 1:
            raise MMEdgeError(f"model.threshold must be between 0 and 1, got {threshold}.")
        self.shares, self.motion_weight, self.threshold = shares, motion_weight, threshold
        self.selection = parse_settings(test_cfg or {}, SelectionConfig, "model.test_cfg")
        self.motion_backbone = MODELS.build(motion_backbone)
        appearance_channels = self.backbone.infer_pyramid_channels()
        motion_channels = list(self.motion_backbone.out_channels)
        # ImageNet features have an arbitrary scale, and would dominate the motion features without normalization.
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels, affine=False) for channels in appearance_channels)
        coarsest_channels = appearance_channels[-1] + motion_channels[-1]
        self.recurrent = MODELS.build(dict(recurrent, in_channels=coarsest_channels)) if recurrent else None
        motion_channels[-1] += self.recurrent.out_channels if self.recurrent else 0
        self.neck = MODELS.build(dict(neck, in_channels=np.add(appearance_channels, motion_channels).tolist()))
        self.head = MODELS.build(dict(head, in_channels=self.neck.out_channels, motion_channels=motion_channels[-1]))
        classifiers = [
            PerPersonHead(in_channels=sum(channels[1:]), num_classes=self.num_classes, **box_classifier)
            for channels in (appearance_channels, motion_channels)
        ]
        self.box_classifiers: Any = nn.ModuleList(classifiers)
        self.activation: Activation = classifiers[0].activation

    @property
    def num_classes(self) -> int:
        return self.head.num_classes

    @property
    def warmup_steps(self) -> int:
        return max(len(self.backbone.shift_hooks), self.motion_backbone.history)

    @property
    def temporal_receptive_field(self) -> int:
        return self.warmup_steps + (self.sampling.clip_len if self.recurrent else 1)

    @property
    def lead_in_length(self) -> int:
        return self.motion_backbone.history if self.sampling.lead_in is None else self.sampling.lead_in

    def get_classifier_parameter_names(self) -> list[str]:
        return [name for name, _ in self.named_parameters() if ".cls_pred." in name or ".classifier." in name]

    def _compute_head_outputs(self, frames: Tensor, context: StateContext) -> tuple[DenseOutput, list[Tensor]]:
        """Return the head's output, and the logit maps of the appearance and motion classifiers."""
        check_input_size(int(frames.shape[3]), int(frames.shape[2]))
        pyramid = self.backbone.extract_pyramid(frames, context)
        appearance = [norm(level) for norm, level in zip(self.norms, pyramid, strict=True)]
        motion = self.motion_backbone(frames, context)
        if self.recurrent:
            hidden = self.recurrent(torch.cat([appearance[-1], motion[-1]], dim=1), context)
            motion[-1] = torch.cat([motion[-1], hidden], dim=1)
        levels = self.neck([torch.cat(pair, dim=1) for pair in zip(appearance, motion, strict=True)])
        logit_maps = [
            classifier(torch.cat([middle, nn.functional.interpolate(coarse, scale_factor=2.0)], dim=1), context)
            for classifier, (_, middle, coarse) in zip(self.box_classifiers, (appearance, motion), strict=True)
        ]
        return self.head(levels, motion[-1]), logit_maps

    def step_rows(
        self, frames: Tensor, state: State | None, step_count: int, interval: int
    ) -> tuple[Outputs, StateContext]:
        context = StateContext(state, step_count, interval, self.sampling.clip_len)
        (conf, cls, box), (appearance_logits, motion_logits) = self._compute_head_outputs(frames, context)
        cls_map = self.shares[1] * appearance_logits + self.shares[2] * motion_logits
        return dict(conf=conf, cls=self.shares[0] * cls, box=box, cls_map=cls_map), context

    @torch.no_grad()
    def _compute_initial_state(self, lead_in: Tensor) -> State:
        """Return the state after the (B, 3, T, H, W) `lead_in` frames.

        The flow is cheap, so it runs on all of them. The backbone runs only on the last, which determines most of its
        state.
        """
        if not lead_in.numel():
            return {}
        flow_context = StateContext(None, lead_in.shape[2])
        shift_context = StateContext(None, step_count=1)
        self.motion_backbone.compute_flow_history(flatten_clips(lead_in), flow_context)
        if self.backbone.shift_hooks:
            self.backbone(lead_in[:, :, -1], shift_context)
        return flow_context.next_state | shift_context.next_state

    def loss(self, clips: Tensor, samples: list[ActionDataSample], lead_in_length: int) -> dict[str, Tensor]:
        if "labelled" not in samples[0]:
            raise MMEdgeError("YOWOStream requires labelled boxes. Train it on an ActionBoxDataset.")
        step_count = clips.shape[2] - lead_in_length
        state = self._compute_initial_state(clips[:, :, :lead_in_length])
        context = StateContext(state, step_count, window_length=self.sampling.clip_len)
        output, logit_maps = self._compute_head_outputs(flatten_clips(clips[:, :, lead_in_length:]), context)

        instances_by_row = {
            (frame - lead_in_length) * len(samples) + index: sample.gt_instances[sample.gt_instances.frames == frame]
            for index, sample in enumerate(samples)
            for frame in sample.labelled
            if frame >= lead_in_length
        }
        labelled_output = DenseOutput(*(tensor[list(instances_by_row)] for tensor in output))
        losses = self.head.loss(labelled_output, list(instances_by_row.values()), *clips.shape[3:])
        appearance_loss, motion_loss = (
            classifier.loss(unflatten_clips(logits, step_count), samples, lead_in_length)["loss_cls"]
            for classifier, logits in zip(self.box_classifiers, logit_maps, strict=True)
        )
        return dict(losses, loss_appearance=appearance_loss, loss_motion=self.motion_weight * motion_loss)

    def set_prediction(self, sample: ActionDataSample, outputs: Mapping[str, np.ndarray]) -> ActionDataSample:
        key_frame_outputs = get_frame_outputs(outputs, sample.get("key_index", -1))
        return set_detections(sample, key_frame_outputs, self.selection, sample.img_shape[::-1], self.activation)
