"""Spatial pyramid pooling, which enlarges the coarsest level's receptive field. Both variants halve the channels."""

from functools import partial

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from mmedge.models.layers import ConvFactory, collect_layer_outputs


class PyramidPooling(nn.Module):
    """Concatenates a feature map with its 5x5, 9x9 and 13x13 max-pools, computed by repeating the 5x5 pool."""

    def forward(self, x: Tensor) -> Tensor:
        pool = partial(nn.functional.max_pool2d, kernel_size=5, stride=1, padding=2)
        return torch.cat([x, *collect_layer_outputs([pool] * 3, x)], dim=1)


def build_plain_spp(in_channels: int) -> nn.Sequential:
    """Return YOWOv2-Nano's variant, whose convolutions have no batch norm and no activation."""
    out_channels = in_channels // 2
    entry = ConvModule(in_channels, out_channels, 1, act_cfg=None)
    merge = ConvModule(4 * out_channels, out_channels, 1, act_cfg=None)
    for module in (entry, merge):
        module.conv.reset_parameters()
    return nn.Sequential(entry, PyramidPooling(), merge)


class CrossStageSPP(nn.Module):
    def __init__(self, conv_factory: ConvFactory, in_channels: int) -> None:
        super().__init__()
        out_channels = in_channels // 2
        self.skip = conv_factory.build_conv(in_channels, out_channels)
        self.branch = nn.Sequential(
            conv_factory.build_conv(in_channels, out_channels),
            conv_factory.build_conv(out_channels, out_channels, 3),
            conv_factory.build_conv(out_channels, out_channels),
            PyramidPooling(),
            conv_factory.build_conv(4 * out_channels, out_channels),
            conv_factory.build_conv(out_channels, out_channels, 3),
        )
        self.merge = conv_factory.build_conv(in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.skip(x), self.branch(x)], dim=1))
