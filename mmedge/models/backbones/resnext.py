"""A 3D ResNeXt backbone for clips."""

from collections.abc import Sequence

from mmaction.registry import MODELS
from torch import Tensor, nn

from mmedge.models.layers import ConvFactory

_RELU_CONV_FACTORY = ConvFactory("relu", dims=3)
_LINEAR_CONV_FACTORY = _RELU_CONV_FACTORY.replace_activation(None)


class ResNeXtBlock(nn.Module):
    def __init__(self, in_channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            _RELU_CONV_FACTORY.build_conv(in_channels, width),
            _RELU_CONV_FACTORY.build_conv(width, width, 3, stride, groups=32),
            _LINEAR_CONV_FACTORY.build_conv(width, 2 * width),
        )
        self.shortcut = (
            None if in_channels == 2 * width else _LINEAR_CONV_FACTORY.build_conv(in_channels, 2 * width, 1, stride)
        )

    def forward(self, x: Tensor) -> Tensor:
        return (self.branch(x) + (x if self.shortcut is None else self.shortcut(x))).relu()


@MODELS.register_module()
class ResNeXt3d(nn.Module):
    """Maps (B, 3, T, H, W) to a list of one feature map, with stride 32 in space and 16 in time.

    The default `depths` are those of ResNeXt-101.
    """

    def __init__(self, *, depths: Sequence[int] = (3, 4, 23, 3)) -> None:
        super().__init__()
        self.out_channels = (2048,)
        self.stem = _RELU_CONV_FACTORY.build_conv(3, 64, 7, stride=(1, 2, 2))
        self.pool = nn.MaxPool3d(3, stride=2, padding=1)
        self.stages = nn.Sequential()
        for in_channels, width, stride, depth in zip(
            (64, 256, 512, 1024), (128, 256, 512, 1024), (1, 2, 2, 2), depths, strict=True
        ):
            remaining_blocks = (ResNeXtBlock(2 * width, width, stride=1) for _ in range(depth - 1))
            self.stages.append(nn.Sequential(ResNeXtBlock(in_channels, width, stride), *remaining_blocks))

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.forward_stages(self.pool(self.stem(x)))

    def forward_stages(self, x: Tensor) -> list[Tensor]:
        """Run the layers after the stem and its max-pool."""
        return [self.stages(x)]
