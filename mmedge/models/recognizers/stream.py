"""A stateful 2D network that classifies the action in a frame or in each box."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from torch import Tensor

from mmedge.models.predictions import set_scores
from mmedge.models.streaming.base import InputKind, Outputs, StreamModel, flatten_clips, get_input_kind
from mmedge.models.streaming.state_context import State, StateContext
from mmedge.models.streaming.video_stream import StepFunction


@MODELS.register_module()
class StreamRecognizer(StreamModel):
    """Compute the head's (B, T, ...) logits for each frame. `neck` is an optional recurrent network before the head."""

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        head: dict[str, Any],
        sampling: dict[str, Any],
        neck: dict[str, Any] | None = None,
        pretrained: str | bool | None = None,
    ) -> None:
        super().__init__(backbone, sampling, pretrained)
        self.neck = MODELS.build(dict(neck, in_channels=self.backbone.out_channels)) if neck else None
        self.head = MODELS.build(dict(head, in_channels=(self.neck or self.backbone).out_channels))

    @property
    def num_classes(self) -> int:
        return self.head.num_classes

    @property
    def warmup_steps(self) -> int:
        return len(self.backbone.shift_hooks)  # each step propagates the first frame through one more cache

    @property
    def temporal_receptive_field(self) -> int:
        window_length = self.sampling.clip_len
        neck_length = window_length if self.neck else 1
        return len(self.backbone.shift_hooks) + neck_length + self.head.get_history_length(window_length)

    @property
    def lead_in_length(self) -> int:
        if not self.backbone.is_causal:
            return 0
        default_length = max(len(self.backbone.shift_hooks) - self.sampling.key_index, 0)
        return default_length if self.sampling.lead_in is None else self.sampling.lead_in

    def get_classifier_parameter_names(self) -> list[str]:
        return ["head.classifier.weight", "head.classifier.bias"]

    def _extract_features(
        self, inputs: Tensor, state: State | None, step_count: int, interval: int, input_kind: InputKind
    ) -> tuple[Tensor, StateContext]:
        """Return the head's input features for (T * B, C, H, W) `inputs`, and the context with the next state."""
        context = StateContext(state, step_count, interval, self.sampling.clip_len)
        features = inputs if input_kind == "features" else self.backbone(inputs, context)
        return self.neck(features, context) if self.neck else features, context

    def step_rows(
        self, frames: Tensor, state: State | None, step_count: int, interval: int, input_kind: InputKind = "frames"
    ) -> tuple[Outputs, StateContext]:
        features, context = self._extract_features(frames, state, step_count, interval, input_kind)
        return dict(cls=self.head(features, context)), context

    def _get_step_function(self, input_kind: InputKind) -> StepFunction:
        return partial(self.step_rows, input_kind=input_kind)

    def loss(self, clips: Tensor, samples: list[ActionDataSample], first_index: int) -> dict[str, Tensor]:
        input_kind = get_input_kind(samples)
        state = self._compute_initial_state(clips, first_index, input_kind)
        outputs, _ = self.step_clips(clips[:, :, first_index:], state, input_kind=input_kind)
        return self.head.loss(outputs["cls"], samples, first_index)

    @torch.no_grad()
    def _compute_initial_state(self, clips: Tensor, first_index: int, input_kind: InputKind) -> State | None:
        """Return the state from which training on `clips` starts at frame `first_index`."""
        state = self.step_clips(clips[:, :, :first_index], None, input_kind=input_kind)[1] if first_index else None
        if self.neck and self.sampling.clip_len > 1 and torch.rand(()) < self.sampling.cut_chance:
            # In a stream, one action follows another. Starting from another clip's state teaches the neck to forget.
            step_count = int(torch.randint(1, self.sampling.clip_len, ()))
            other_inputs = flatten_clips(clips[:, :, -step_count:].roll(1, dims=0))
            _, other_context = self._extract_features(other_inputs, None, step_count, 1, input_kind)
            state = (state or {}) | {name: other_context.next_state[name] for name in self.neck.state_names}
        return state

    def set_prediction(self, sample: ActionDataSample, outputs: Mapping[str, np.ndarray]) -> ActionDataSample:
        return set_scores(sample, outputs["cls"], self.head.task, self.head.activation)
