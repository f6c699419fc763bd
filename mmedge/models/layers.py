"""Convolution modules and blocks shared by the backbones, necks and heads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

_ACTIVATION_CONFIGS: dict[str | None, dict[str, Any] | None] = {
    "relu": dict(type="ReLU"),
    "leaky": dict(type="LeakyReLU", negative_slope=0.1),
    "silu": dict(type="SiLU"),
    None: None,
}
# YOWOv2's 2D layers come from YOLO, which changes batch norm's defaults; its 3D layers keep them.
_NORM_CONFIGS = {2: dict(type="BN2d", eps=1e-3, momentum=0.03), 3: dict(type="BN3d")}


@dataclass(frozen=True)
class ConvFactory:
    """Builds ConvModules (convolution, batch norm, activation) with common settings."""

    activation: str | None
    separable: bool = False
    dims: int = 2

    def build_conv(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int | tuple[int, ...] = 1,
        groups: int = 1,
    ) -> ConvModule:
        module = ConvModule(
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding=kernel_size // 2,
            groups=groups,
            conv_cfg=dict(type=f"Conv{self.dims}d"),
            norm_cfg=_NORM_CONFIGS[self.dims],
            act_cfg=_ACTIVATION_CONFIGS[self.activation],
        )
        module.conv.reset_parameters()  # the recipes are tuned for PyTorch's initialization, not mmcv's
        return module

    def build_spatial_conv(self, in_channels: int, out_channels: int) -> nn.Module:
        """Return a 3x3 ConvModule, or a depthwise and a pointwise ConvModule if `separable` is set."""
        if self.separable:
            depthwise = self.build_conv(in_channels, in_channels, 3, groups=in_channels)
            return nn.Sequential(depthwise, self.build_conv(in_channels, out_channels))
        return self.build_conv(in_channels, out_channels, 3)

    def build_tower(self, channels: int, depth: int) -> nn.Sequential:
        return nn.Sequential(*(self.build_spatial_conv(channels, channels) for _ in range(depth)))

    def replace_activation(self, activation: str | None) -> Self:
        return replace(self, activation=activation)


def collect_layer_outputs(layers: Iterable[Callable[[Tensor], Tensor]], x: Tensor) -> list[Tensor]:
    """Apply `layers` to `x` in sequence, and return the output of each layer."""
    return [x := layer(x) for layer in layers]


def flatten_feature_maps(feature_maps: Iterable[Tensor]) -> Tensor:
    """Flatten each level's (B, C, h, w) map in row-major order, and concatenate the levels to (B, P, C)."""
    return torch.cat([level.flatten(2) for level in feature_maps], dim=2).transpose(1, 2)


class ElanBlock(nn.Module):
    """Concatenates the outputs of `skip`, `entry` and each layer of `chain`, and applies `merge`."""

    def __init__(self, *, skip: nn.Module, entry: nn.Module, chain: Iterable[nn.Module], merge: nn.Module) -> None:
        super().__init__()
        self.skip = skip
        self.entry = entry
        self.chain = nn.ModuleList(chain)
        self.merge = merge

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.skip(x), *collect_layer_outputs([self.entry, *self.chain], x)], dim=1))


class TwoWayDownsample(nn.Module):
    """Halves the resolution with parallel max-pool and strided convolution branches."""

    def __init__(self, conv_factory: ConvFactory, in_channels: int, out_channels: int) -> None:
        super().__init__()
        branch_channels = out_channels // 2
        self.pooled = nn.Sequential(nn.MaxPool2d(2), conv_factory.build_conv(in_channels, branch_channels))
        self.strided = nn.Sequential(
            conv_factory.build_conv(in_channels, branch_channels),
            conv_factory.build_conv(branch_channels, branch_channels, 3, stride=2),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.pooled(x), self.strided(x)], dim=1)
