"""The convolutional LSTM, with full or depthwise-separable gates."""

from collections import deque

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmedge.models.streaming.state_context import StateContext
from mmedge.utils.errors import MMEdgeError

_STATE_COMPONENTS = ("hidden", "cell", "age")


class SeparableConv(nn.Module):
    """A depthwise convolution with `multiplier` filters per channel, followed by a 1x1 convolution.

    The input is repeated first, because backends have fast kernels only for one filter per channel.
    """

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int, multiplier: int, bias: bool) -> None:
        super().__init__()
        self.multiplier = multiplier
        width = multiplier * in_channels
        self.depthwise = nn.Conv2d(width, width, kernel_size, padding=kernel_size // 2, groups=width, bias=False)
        self.pointwise = nn.Conv2d(width, out_channels, 1, bias=bias)
        nn.init.kaiming_normal_(self.depthwise.weight, nonlinearity="linear")  # a full convolution's output scale

    def forward(self, x: Tensor) -> Tensor:
        return self.pointwise(self.depthwise(torch.cat([x] * self.multiplier, dim=1)))


def _build_gate_conv(
    in_channels: int, hidden_channels: int, kernel_size: int, multiplier: int | None, bias: bool
) -> nn.Module:
    if multiplier is None:
        return nn.Conv2d(in_channels, 4 * hidden_channels, kernel_size, padding=kernel_size // 2, bias=bias)
    return SeparableConv(in_channels, 4 * hidden_channels, kernel_size, multiplier, bias)


class LSTMLayer(nn.Module):
    """One convolutional LSTM layer. The gate channels are in the order input, forget, output, candidate."""

    def __init__(
        self, name: str, in_channels: int, hidden_channels: int, kernel_size: int, multiplier: int | None
    ) -> None:
        super().__init__()
        self.hidden_channels = hidden_channels
        self.state_names = [f"{name}.{component}" for component in _STATE_COMPONENTS]
        self.from_input = _build_gate_conv(in_channels, hidden_channels, kernel_size, multiplier, bias=True)
        self.from_hidden = _build_gate_conv(hidden_channels, hidden_channels, kernel_size, multiplier, bias=False)
        *_, bias = self.from_input.parameters()
        bias.data.zero_()[hidden_channels : 2 * hidden_channels] = 1  # the forget gate initially retains the cell state

    def _compute_next_state(self, input_projection: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """Return the next hidden and cell states. `input_projection` is the output of `from_input` for one frame."""
        *gates, candidate = (input_projection + self.from_hidden(hidden)).split(self.hidden_channels, dim=1)
        input_gate, forget_gate, output_gate = (gate.sigmoid() for gate in gates)
        cell = forget_gate * cell + input_gate * candidate.tanh()
        return output_gate * cell.tanh(), cell

    def forward(self, features: Tensor, context: StateContext) -> Tensor:
        row_count, _, height, width = map(int, features.shape)
        batch_size = row_count // context.step_count
        input_projections = self.from_input(features)
        shapes = [(self.hidden_channels, height, width)] * 2 + [(1, 1, 1)]
        components = (
            context.get_state_or_zeros(name, (context.interval * batch_size, *shape), features).split(batch_size)
            for name, shape in zip(self.state_names, shapes, strict=True)
        )
        phase_states = deque(zip(*components, strict=True))  # one (hidden, cell, age) for each frame of an interval
        outputs = []
        for input_projection in input_projections.split(batch_size):
            hidden, cell, age = phase_states.popleft()
            keep_mask = (context.window_length - age).clamp(0, 1)  # 0 resets the state after `window_length` steps
            hidden, cell = self._compute_next_state(input_projection, hidden * keep_mask, cell * keep_mask)
            phase_states.append((hidden, cell, age * keep_mask + 1))
            outputs.append(hidden)
        next_components = map(torch.cat, zip(*phase_states, strict=True))
        context.next_state.update(zip(self.state_names, next_components, strict=True))
        return torch.cat(outputs)


@MODELS.register_module()
class ConvLSTM(nn.Module):
    """DSconv-LSTM, or its Conv-LSTM baseline if `depth_multiplier` is None.

    In a stream, the state resets after the length of a training clip, so no sequence is longer than in training.
    `norm_input` applies batch norm to the input, for features large enough to saturate the gates.
    """

    def __init__(
        self,
        *,
        in_channels: int,
        hidden_channels: int,
        depth_multiplier: int | None = 1,
        num_layers: int = 1,
        kernel_size: int = 3,
        norm_input: bool = False,
    ) -> None:
        super().__init__()
        sizes = dict(hidden_channels=hidden_channels, num_layers=num_layers, kernel_size=kernel_size)
        if depth_multiplier is not None:
            sizes["depth_multiplier"] = depth_multiplier
        for name, size in sizes.items():
            if not isinstance(size, int) or size < 1:
                raise MMEdgeError(f"ConvLSTM's {name} must be a positive integer, got {size!r}.")
        if kernel_size % 2 == 0:
            raise MMEdgeError(f"ConvLSTM's kernel_size must be odd, got {kernel_size}.")
        self.out_channels = hidden_channels
        self.norm = nn.BatchNorm2d(in_channels) if norm_input else nn.Identity()
        self.layers = nn.ModuleList(
            LSTMLayer(f"lstm{index}", channels, hidden_channels, kernel_size, depth_multiplier)
            for index, channels in enumerate([in_channels] + [hidden_channels] * (num_layers - 1))
        )

    @property
    def state_names(self) -> list[str]:
        return [name for layer in self.modules() if isinstance(layer, LSTMLayer) for name in layer.state_names]

    def forward(self, features: Tensor, context: StateContext) -> Tensor:
        """Map (T * B, C, h, w) `features` to the last layer's hidden state at each frame."""
        features = self.norm(features)
        for layer in self.layers:
            features = layer(features, context)
        return features
