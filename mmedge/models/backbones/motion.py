"""Motion features computed from cached optical flow.

ImageNet weights encode no motion, and a few hundred clips are too few to learn it. Optical flow supplies it directly.
"""

import torch
from mmaction.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from mmedge.models.layers import ConvFactory, collect_layer_outputs
from mmedge.models.streaming.state_context import StateContext
from mmedge.utils.errors import MMEdgeError

_LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_NOISE_STD = 20**0.5  # in grey levels; smaller image gradients are treated as noise
_FLOW_CHANNELS = 4


def _estimate_lucas_kanade_flow(previous: Tensor, current: Tensor, window: int, stride: int) -> Tensor:
    """Return the least-squares x and y displacement in each `window`, in pixels.

    `previous` and `current` are (N, 1, H, W) greyscale images, divided by `_NOISE_STD`.
    """
    mean = functional.pad((previous + current) / 4, (1, 1, 1, 1))
    dt = previous - current
    dx, dy = mean[..., 1:-1, 2:] - mean[..., 1:-1, :-2], mean[..., 2:, 1:-1] - mean[..., :-2, 1:-1]
    products = torch.cat([dx * dx, dy * dy, dx * dy, dx * dt, dy * dt])  # the batch axis needs no context reordering
    xx, yy, xy, xt, yt = functional.avg_pool2d(products, window, stride, padding=1).split(len(current))
    trace = xx + yy + 2  # dividing by it keeps the determinant within the range of fp16
    xx, yy, xy = (xx + 1) / trace, (yy + 1) / trace, xy / trace
    return torch.cat([yy * xt - xy * yt, xx * yt - xy * xt], dim=1) / ((xx * yy - xy * xy) * trace)


@MODELS.register_module()
class FlowBackbone(nn.Module):
    """A small 2D network on the last `history` flow fields.

    It outputs feature maps at strides 8, 16 and 32, with `width`, 2 * `width` and 4 * `width` channels.
    With `cached=False`, every frame is treated as the first of a stream, so the flow is zero.
    """

    luma: Tensor

    def __init__(self, *, width: int = 32, history: int = 6, cached: bool = True) -> None:
        super().__init__()
        if min(width, history) < 1:
            raise MMEdgeError(f"model.motion_backbone: width and history must be at least 1, got {width=}, {history=}.")
        self.history, self.cached = history, cached
        self.out_channels = (width, 2 * width, 4 * width)
        luma = torch.tensor(_LUMA_WEIGHTS).view(1, 3, 1, 1).repeat(1, 1, 2, 2) / (4 * _NOISE_STD)
        self.register_buffer("luma", luma, persistent=False)
        build_conv = ConvFactory("relu").build_conv
        self.stages = nn.ModuleList([build_conv(_FLOW_CHANNELS * history, width, 3, stride=2)])
        for channels in self.out_channels[1:]:
            downsample = build_conv(channels // 2, channels, 3, stride=2)
            self.stages.append(nn.Sequential(downsample, build_conv(channels, channels, 3)))

    def compute_flow_history(self, frames: Tensor, context: StateContext) -> Tensor:
        """Map (N, 3, H, W) RGB `frames` in 0..255 to (N, history * 4, H / 4, W / 4) flow in -1..1, oldest first.

        This step has no trainable parameters.
        """
        if not self.cached:
            context = StateContext(None, step_count=1)
        with torch.autocast(frames.device.type, enabled=False):  # bf16 cannot represent small brightness changes
            current = functional.conv2d(frames.float(), self.luma, stride=2)
            previous = context.get_previous_values("grey", current)
            # Lucas-Kanade is valid up to about 2 pixels of displacement, so fast motion needs a downscaled image.
            fine_flow = _estimate_lucas_kanade_flow(previous, current, window=4, stride=2)
            coarse_flow = _estimate_lucas_kanade_flow(
                functional.avg_pool2d(previous, 4), functional.avg_pool2d(current, 4), window=3, stride=1
            )
            flow = (2 * torch.cat([fine_flow, functional.interpolate(coarse_flow, scale_factor=2.0)], dim=1)).tanh()
        return context.stack_recent_values("flow", flow, self.history).flatten(1, 2)

    def forward(self, frames: Tensor, context: StateContext) -> list[Tensor]:
        return collect_layer_outputs(self.stages, self.compute_flow_history(frames, context))
