"""FreeYOLO's neck: pyramid pooling, then a top-down and a bottom-up pass of ELAN blocks."""

from collections.abc import Sequence

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmedge.models.layers import ConvFactory, ElanBlock, TwoWayDownsample
from mmedge.models.necks.spp import CrossStageSPP, build_plain_spp

_CONV_FACTORIES = {
    "nano": ConvFactory("leaky", separable=True),
    "tiny": ConvFactory("leaky"),
    "large": ConvFactory("silu"),
}


def _build_elan_block(size: str, in_channels: int, out_channels: int) -> ElanBlock:
    conv_factory = _CONV_FACTORIES[size]
    chain_width = in_channels // 4
    width, chain_length = (2 * chain_width, 4) if size == "large" else (chain_width, 2)
    return ElanBlock(
        skip=conv_factory.build_conv(in_channels, width),
        entry=conv_factory.build_conv(in_channels, width),
        chain=[
            conv_factory.build_spatial_conv(chain_width if index else width, chain_width)
            for index in range(chain_length)
        ],
        merge=conv_factory.build_conv(2 * width + chain_length * chain_width, out_channels),
    )


def _build_downsample_layer(size: str, channels: int) -> nn.Module:
    conv_factory = _CONV_FACTORIES[size]
    if size == "nano":
        return nn.Sequential(nn.MaxPool2d(2), conv_factory.build_conv(channels, 2 * channels))
    if size == "tiny":
        return conv_factory.build_conv(channels, 2 * channels, 3, stride=2)
    return TwoWayDownsample(conv_factory, channels, 2 * channels)


def _upsample_and_concatenate(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([nn.functional.interpolate(coarse, scale_factor=2.0), fine], dim=1)


@MODELS.register_module()
class ElanPAFPN(nn.Module):
    """Maps features at strides 8, 16 and 32 to three maps of equal width. `size` is "nano", "tiny" or "large".

    `width` overrides the default width of `size`.
    The digit in a layer's name is its pyramid level: 3 for stride 8, up to 5 for stride 32.
    """

    def __init__(self, *, in_channels: Sequence[int], size: str, width: int | None = None) -> None:
        super().__init__()
        conv_factory = _CONV_FACTORIES[size]
        width = width or (128 if size == "large" else 64)
        self.out_channels = 2 * width if size == "large" else width
        c3_channels, c4_channels, c5_channels = in_channels
        self.spp = build_plain_spp(c5_channels) if size == "nano" else CrossStageSPP(conv_factory, c5_channels)
        self.reduce5 = conv_factory.build_conv(c5_channels // 2, 2 * width)
        self.lateral4 = conv_factory.build_conv(c4_channels, 2 * width)
        self.top_down4 = _build_elan_block(size, 4 * width, 2 * width)
        self.reduce4 = conv_factory.build_conv(2 * width, width)
        self.lateral3 = conv_factory.build_conv(c3_channels, width)
        self.top_down3 = _build_elan_block(size, 2 * width, width)
        self.downsample3 = _build_downsample_layer(size, width)
        self.bottom_up4 = _build_elan_block(size, 4 * width, 2 * width)
        self.downsample4 = _build_downsample_layer(size, 2 * width)
        self.bottom_up5 = _build_elan_block(size, 4 * width + c5_channels // 2, 4 * width)
        self.outputs = nn.ModuleList(
            nn.Sequential(
                conv_factory.build_spatial_conv(channels, 2 * channels),
                conv_factory.build_conv(2 * channels, self.out_channels),
            )
            for channels in (width, 2 * width, 4 * width)
        )

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        c3, c4, c5 = features
        c5 = self.spp(c5)
        t4 = self.top_down4(_upsample_and_concatenate(self.reduce5(c5), self.lateral4(c4)))
        p3 = self.top_down3(_upsample_and_concatenate(self.reduce4(t4), self.lateral3(c3)))
        p4 = self.bottom_up4(torch.cat([self.downsample3(p3), t4], dim=1))
        p5 = self.bottom_up5(torch.cat([self.downsample4(p4), c5], dim=1))
        return [output(level) for output, level in zip(self.outputs, (p3, p4, p5), strict=True)]
