"""3D convolution and pooling as 2D operations on a timeline. An image is a clip of one frame."""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mmedge.deploy.lowering.timeline import Clip, DelayedValue, Timeline

# For each channel of a rearranged tensor, the index of that channel in the trained model.
type Layout = Sequence[int]
PADDING_CHANNEL = -1  # a channel of zeros
_CHANNEL_BLOCK = 8  # the vectorized kernels of the CPU back ends process channels in blocks of this size
_AVX512_CHANNEL_BLOCK = 16  # the block size with AVX-512, used only where layout conversions are most expensive


def pad_layout(layout: Layout, block_size: int = _CHANNEL_BLOCK) -> list[int]:
    """Append padding channels until the length of `layout` is a multiple of `block_size`."""
    return [*layout, *[PADDING_CHANNEL] * (-len(layout) % block_size)]


def _rearrange_channels(tensor: Tensor, axis: int, layout: Layout | None) -> Tensor:
    if layout is None:
        return tensor
    padded = torch.cat([tensor, torch.zeros_like(tensor.narrow(axis, 0, 1))], axis)
    return padded.index_select(axis, torch.tensor(layout) % padded.shape[axis])


def _pad_time(frames: Tensor, before: int, after: int) -> Tensor:
    return nn.functional.pad(frames, (0, 0, 0, 0, 0, 0, before, after))


class FrameConv(nn.Module):
    """A `ConvModule` as one 2D convolution per temporal tap, with batch norm folded in and channels rearranged.

    A depthwise convolution takes only `output_layout`, which is also the layout of its input.
    """

    def __init__(
        self,
        module: ConvModule,
        input_layout: Layout | None = None,
        output_layout: Layout | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        conv = fuse_conv_bn_eval(module.conv, module.norm) if module.with_norm else module.conv
        weight = _rearrange_channels(conv.weight.detach(), 0, output_layout)
        weight = _rearrange_channels(weight, 1, input_layout)
        self.temporal_stride: int = conv.stride[0] if weight.ndim == 5 else 1
        weight = weight if weight.ndim == 5 else weight[:, :, None]
        out_channels, group_width, tap_count, kernel_size, _ = weight.shape
        groups = out_channels if conv.groups == conv.out_channels else conv.groups
        in_channels = group_width * groups
        stride, padding = conv.stride[-2:], conv.padding[-2:]
        self.activation: nn.Module = module.activate if module.with_activation else nn.Identity()
        if hasattr(self.activation, "inplace"):
            vars(self.activation)["inplace"] = False  # a timeline's tensors can have several consumers
        self.taps = nn.ModuleList()
        for tap in range(tap_count):
            has_bias = bias and tap == tap_count // 2  # the middle tap never reads padding
            layer = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, groups=groups, bias=has_bias)
            weights = {"weight": weight[:, :, tap]}
            if has_bias:
                weights["bias"] = _rearrange_channels(conv.bias, 0, output_layout)
            layer.load_state_dict(weights)
            self.taps.append(layer)
        # The state stores each tap's output or its input, whichever is smaller.
        self._caches_outputs = out_channels < in_channels * stride[0] * stride[1]

    def forward(self, frames: Tensor) -> Tensor:
        """Convolve (T, C, H, W) `frames` without reusing earlier steps. The temporal kernel size is 1 or 3."""
        if len(self.taps) == 1 or len(frames) == 1:
            return self.activation(self.taps[len(self.taps) // 2](frames))
        previous_tap, middle_tap, next_tap = self.taps
        stride = self.temporal_stride
        if len(frames) == 2:  # each frame has one neighbour, so no padding is needed
            first, second = frames.split(1)
            if stride == 2:
                return self.activation(middle_tap(first) + next_tap(second))
            return self.activation(middle_tap(frames) + torch.cat([next_tap(second), previous_tap(first)]))
        if stride == 2 and len(frames) % 2 == 0:  # padding the smaller output is cheaper than padding the input
            even, odd = frames[::2], frames[1::2]
            return self.activation(middle_tap(even) + next_tap(odd) + _pad_time(previous_tap(odd[:-1]), 1, 0))
        padded = _pad_time(frames, 1, 1)
        total = middle_tap(frames[::stride] if stride > 1 else frames)
        return self.activation(total + previous_tap(padded[:-2:stride]) + next_tap(padded[2::stride]))

    def apply_to_clip(self, timeline: Timeline, clip: Clip) -> Clip:
        return timeline.map_frames(self.activation, self.compute_preactivation(timeline, clip))

    def compute_preactivation(self, timeline: Timeline, clip: Clip) -> Clip:
        if len(self.taps) == 1:
            return timeline.map_frames(self.taps[0], clip[:: self.temporal_stride])
        windows = timeline.get_kernel_windows(clip, len(self.taps), self.temporal_stride)
        return [self._sum_taps(timeline, window) for window in windows]

    def _sum_taps(self, timeline: Timeline, window: dict[int, DelayedValue]) -> DelayedValue:
        min_lag = min(value.lag for value in window.values())
        total = None
        # Sum the newest tap first, so that the oldest window's sum is a partial sum of the middle windows.
        for tap in sorted(window, reverse=True):
            value = DelayedValue(window[tap].node, window[tap].lag - min_lag)
            if not self._caches_outputs:
                value = timeline.materialize_value(value)
            term = timeline.apply_function(self.taps[tap], value)
            total = term if total is None else timeline.apply_function(operator.add, total, term)
        assert total is not None
        return DelayedValue(total.node, min_lag)


class FrameStem(nn.Module):
    """A convolution with ReLU, followed by a max-pool of size 3.

    Each frame is pooled spatially only once, and ReLU is applied after pooling, to the smaller feature map.
    """

    def __init__(self, module: ConvModule) -> None:
        super().__init__()
        self.layout = pad_layout(range(module.out_channels), _AVX512_CHANNEL_BLOCK)
        self.conv = FrameConv(module, output_layout=self.layout)
        self.pool = nn.MaxPool2d(3, stride=2, padding=1)

    def apply_to_clip(self, timeline: Timeline, clip: Clip) -> Clip:
        pooled = timeline.map_frames(self.pool, self.conv.compute_preactivation(timeline, clip))
        windows = timeline.get_kernel_windows(pooled, kernel_size=3, stride=2)
        maxima = [timeline.apply_function(_compute_maximum, *window.values()) for window in windows]
        return timeline.map_frames(self.conv.activation, maxima)


def _compute_maximum(*tensors: Tensor) -> Tensor:
    return reduce(torch.maximum, tensors)


def apply_convolutions(convs: Iterable[FrameConv], timeline: Timeline, clip: Clip) -> Clip:
    for conv in convs:
        clip = conv.apply_to_clip(timeline, clip)
    return clip
