"""YOWO's channel encoder, which fuses image features with clip features."""

import torch
from torch import Tensor, nn

from mmedge.models.layers import ConvFactory


class ChannelAttention(nn.Module):
    """Adds to each channel a weighted sum of the channels, with the largest weights on the least similar ones."""

    def __init__(self) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        # The Gram matrix sums over every position, which overflows fp16.
        with torch.autocast(x.device.type, enabled=False):
            flattened = x.flatten(2).float()
            weights = (-(flattened @ flattened.transpose(1, 2))).softmax(dim=-1)
            attended = (self.gamma * weights) @ flattened
        return x + attended.reshape(x.shape).to(x.dtype)


class MotionFusion(nn.Module):
    """Applies the 1x1 ConvModule `unit` to a level's features and the motion features, upsampled by `scale`."""

    def __init__(self, unit: nn.Module, scale: int) -> None:
        super().__init__()
        self.unit = unit
        self.enlarge = nn.Upsample(scale_factor=scale) if scale > 1 else nn.Identity()

    def forward(self, features: Tensor, motion: Tensor) -> Tensor:
        return self.unit(torch.cat([features, self.enlarge(motion)], dim=1))


class ChannelEncoder(nn.Module):
    def __init__(self, conv_factory: ConvFactory, in_channels: int, channels: int, motion_scale: int) -> None:
        super().__init__()
        self.join: nn.Module = MotionFusion(conv_factory.build_conv(in_channels, channels), motion_scale)
        self.mix = nn.Sequential(
            conv_factory.build_conv(channels, channels, 3),
            ChannelAttention(),
            conv_factory.build_conv(channels, channels, 3),
            nn.Dropout(0.1),
            nn.Conv2d(channels, channels, 1),
        )

    def forward(self, features: Tensor, motion: Tensor) -> Tensor:
        return self.mix(self.join(features, motion))
