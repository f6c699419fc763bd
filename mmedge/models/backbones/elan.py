"""The ELAN backbones of FreeYOLO."""

from mmaction.registry import MODELS
from torch import Tensor, nn

from mmedge.models.layers import ConvFactory, ElanBlock, TwoWayDownsample, collect_layer_outputs


def _build_elan_block(
    conv_factory: ConvFactory, in_channels: int, width: int, out_channels: int, depth: int
) -> ElanBlock:
    return ElanBlock(
        skip=conv_factory.build_conv(in_channels, width),
        entry=conv_factory.build_conv(in_channels, width),
        chain=[conv_factory.build_tower(width, depth), conv_factory.build_tower(width, depth)],
        # The released models use SiLU here even where the other layers use LeakyReLU.
        merge=conv_factory.replace_activation("silu").build_conv(4 * width, out_channels),
    )


def _build_tiny_stages() -> list[nn.Module]:
    conv_factory = ConvFactory("leaky")
    build_conv = conv_factory.build_conv
    stages: list[nn.Module] = [
        build_conv(3, 32, 3, stride=2),
        nn.Sequential(build_conv(32, 64, 3, stride=2), _build_elan_block(conv_factory, 64, 32, 64, depth=1)),
    ]
    for in_channels in (64, 128, 256):
        block = _build_elan_block(conv_factory, in_channels, in_channels // 2, 2 * in_channels, depth=1)
        stages.append(nn.Sequential(nn.MaxPool2d(2), block))
    return stages


def _build_large_stages() -> list[nn.Module]:
    conv_factory = ConvFactory("silu")
    build_conv = conv_factory.build_conv
    stages: list[nn.Module] = [
        nn.Sequential(build_conv(3, 32, 3), build_conv(32, 64, 3, stride=2), build_conv(64, 64, 3)),
        nn.Sequential(build_conv(64, 128, 3, stride=2), _build_elan_block(conv_factory, 128, 64, 256, depth=2)),
    ]
    for in_channels, width, out_channels in ((256, 128, 512), (512, 256, 1024), (1024, 256, 1024)):
        downsample = TwoWayDownsample(conv_factory, in_channels, in_channels)
        block = _build_elan_block(conv_factory, in_channels, width, out_channels, depth=2)
        stages.append(nn.Sequential(downsample, block))
    return stages


@MODELS.register_module()
class ElanNet(nn.Module):
    """Maps (B, 3, H, W) to features at strides 8, 16 and 32. `size` is "tiny" or "large"."""

    def __init__(self, *, size: str) -> None:
        super().__init__()
        build_stages, self.out_channels = {
            "tiny": (_build_tiny_stages, (128, 256, 512)),
            "large": (_build_large_stages, (512, 1024, 1024)),
        }[size]
        self.stages = nn.ModuleList(build_stages())

    def forward(self, x: Tensor) -> list[Tensor]:
        return collect_layer_outputs(self.stages, x)[-3:]
