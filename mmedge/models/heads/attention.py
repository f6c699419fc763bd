"""DSconv-LSTM's head: attention over time."""

from typing import Any

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmedge.models.heads.classifiers import WholeFrameHead
from mmedge.models.streaming.state_context import StateContext

_MASKED_SCORE = -1e4  # softmax maps it to 0, and it is within the range of fp16


@MODELS.register_module()
class AttentionHead(WholeFrameHead):
    """Classifies a learned weighted mean of the max-pooled features of the last `model.sampling.clip_len` frames."""

    def __init__(self, *, in_channels: int, **options: Any) -> None:
        super().__init__(in_channels=in_channels, **options)
        self.score = nn.Sequential(
            nn.Linear(in_channels, in_channels), nn.Tanh(), nn.Linear(in_channels, 1, bias=False)
        )

    def get_history_length(self, window_length: int) -> int:
        return window_length - 1

    def pool_features(self, features: Tensor, context: StateContext) -> Tensor:
        vectors = features.amax(dim=(2, 3))
        row_count, channels = map(int, vectors.shape)
        step_count = context.step_count
        history_length = self.get_history_length(context.window_length) * context.interval
        # Each frame is scored once. Its entry ends with a 1, which distinguishes it from the zeros of an initial state.
        entries = nn.functional.pad(torch.cat([vectors, self.score(vectors)], dim=1), (0, 1), value=1)
        entries = entries.reshape(step_count, -1, channels + 2)
        if history_length:
            history_shape = (history_length, row_count // step_count, channels + 2)
            entries = torch.cat([context.get_state_or_zeros("attention", history_shape, entries), entries])
            context.next_state["attention"] = entries[step_count:]
        vectors, scores, is_valid = entries.transpose(0, 1).split([channels, 1, 1], dim=2)
        ages = history_length + torch.arange(step_count)[:, None] - torch.arange(history_length + step_count)
        is_outside_window = (ages < 0) | (ages > history_length) | (ages % context.interval != 0)
        masked_scores = (scores + _MASKED_SCORE * (1 - is_valid)).transpose(1, 2)
        weights = (masked_scores + _MASKED_SCORE * is_outside_window.to(scores)).softmax(dim=2)
        return (weights @ vectors).transpose(0, 1).reshape(row_count, channels)
