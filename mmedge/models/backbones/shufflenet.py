"""ShuffleNetV2 for images (2D) or clips (3D)."""

from collections.abc import Sequence

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmedge.models.layers import ConvFactory, collect_layer_outputs


class ShuffleBlock(nn.Module):
    """Transforms half of the channels and interleaves the halves. At stride 2, both branches read all channels."""

    def __init__(self, conv_factory: ConvFactory, in_channels: int, out_channels: int, stride: int) -> None:
        super().__init__()
        branch_channels = out_channels // 2
        linear_factory = conv_factory.replace_activation(None)
        self.shortcut = None
        if stride > 1:
            self.shortcut = nn.Sequential(
                linear_factory.build_conv(in_channels, in_channels, 3, stride, groups=in_channels),
                conv_factory.build_conv(in_channels, branch_channels),
            )
        self.branch = nn.Sequential(
            conv_factory.build_conv(in_channels if stride > 1 else branch_channels, branch_channels),
            linear_factory.build_conv(branch_channels, branch_channels, 3, stride, groups=branch_channels),
            conv_factory.build_conv(branch_channels, branch_channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        shortcut, x = x.chunk(2, dim=1) if self.shortcut is None else (self.shortcut(x), x)
        concatenated = torch.cat([shortcut, self.branch(x)], dim=1)
        halves = concatenated.reshape(concatenated.shape[0], 2, concatenated.shape[1] // 2, -1)
        return halves.transpose(1, 2).reshape(concatenated.shape)


@MODELS.register_module()
class ShuffleNet(nn.Module):
    """Maps (B, 3, H, W), or (B, 3, T, H, W) with `dims=3`, to features at strides 8, 16 and 32."""

    def __init__(
        self, *, widths: Sequence[int] = (116, 232, 464), depths: Sequence[int] = (4, 8, 4), dims: int = 2
    ) -> None:
        super().__init__()
        conv_factory = ConvFactory("relu", dims=dims)
        self.out_channels = tuple(widths)
        self.stem = conv_factory.build_conv(3, 24, 3, stride=(1, 2, 2)[-dims:])
        self.pool = (nn.MaxPool2d if dims == 2 else nn.MaxPool3d)(3, stride=2, padding=1)
        self.stages = nn.ModuleList(
            nn.Sequential(
                ShuffleBlock(conv_factory, in_channels, width, stride=2),
                *(ShuffleBlock(conv_factory, width, width, stride=1) for _ in range(depth - 1)),
            )
            for in_channels, width, depth in zip((24, *widths), widths, depths, strict=False)
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.forward_stages(self.pool(self.stem(x)))

    def forward_stages(self, x: Tensor) -> list[Tensor]:
        """Run the layers after the stem and its max-pool."""
        return collect_layer_outputs(self.stages, x)
