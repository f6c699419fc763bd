"""Lowers the fusion head, so that each level computes its class and box branches in one tensor."""

from copy import deepcopy
from typing import Any

import torch
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from mmedge.deploy.lowering.frame_ops import PADDING_CHANNEL, FrameConv, Layout
from mmedge.models.heads.channel_encoder import ChannelAttention


def _merge_convolutions(convs: list[Any], *, shared_input: bool = False) -> nn.Conv2d:
    """Return one convolution that concatenates the outputs of `convs`, and their inputs unless `shared_input`."""
    template = convs[0]
    input_count = 1 if shared_input else len(convs)
    merged = nn.Conv2d(
        template.in_channels * input_count,
        template.out_channels * len(convs),
        template.kernel_size,
        padding=template.padding,
        groups=template.groups * input_count,
        bias=template.bias is not None,
    )
    weights = {name: torch.cat([conv.state_dict()[name] for conv in convs]) for name in template.state_dict()}
    merged.load_state_dict(weights)
    return merged


class _GroupedAttention(nn.Module):
    def __init__(self, modules: list[Any]) -> None:
        super().__init__()
        self.group_count = len(modules)
        self.attention = ChannelAttention()
        self.attention.gamma = nn.Parameter(torch.stack([module.gamma[None] for module in modules]))

    def forward(self, features: Tensor) -> Tensor:
        _, channels, height, width = map(int, features.shape)
        groups = features.reshape(self.group_count, -1, height * width)
        return self.attention(groups).reshape(1, channels, height, width)


def _merge_parallel_modules(modules: list[Any]) -> nn.Module:
    """Return one module that applies each of `modules`, which have the same structure, to its group of channels."""
    template = modules[0]
    if isinstance(template, nn.Sequential):
        return nn.Sequential(*(_merge_parallel_modules(list(layers)) for layers in zip(*modules, strict=True)))
    if isinstance(template, ConvModule):
        convs = [FrameConv(module) for module in modules]
        return nn.Sequential(_merge_convolutions([conv.taps[0] for conv in convs]), convs[0].activation)
    if isinstance(template, ChannelAttention):
        return _GroupedAttention(modules)
    return _merge_convolutions(modules) if isinstance(template, nn.Conv2d) else deepcopy(template)


class FrameFusionLevel(nn.Module):
    def __init__(self, level: Any, feature_channels: int, motion_layout: Layout) -> None:
        super().__init__()
        self.branch_count = len(level.encoders)
        self.decouplers = _merge_parallel_modules(list(level.decouplers))
        # A 1x1 convolution commutes with nearest upsampling, so the motion features are projected before upsampling.
        joins = [encoder.join for encoder in level.encoders]
        motion_input_layout = [
            PADDING_CHANNEL if channel == PADDING_CHANNEL else feature_channels + channel for channel in motion_layout
        ]
        feature_convs = [FrameConv(join.unit, range(feature_channels)) for join in joins]
        motion_convs = [FrameConv(join.unit, motion_input_layout, bias=False).taps[0] for join in joins]
        self.feature_projection = _merge_convolutions([conv.taps[0] for conv in feature_convs])
        self.motion_projection = nn.Sequential(_merge_convolutions(motion_convs, shared_input=True), joins[0].enlarge)
        merged_mix = _merge_parallel_modules([encoder.mix for encoder in level.encoders])
        self.mix = nn.Sequential(feature_convs[0].activation, merged_mix)
        self.towers = _merge_parallel_modules([level.cls_tower, level.reg_tower])
        self.conf_pred, self.cls_pred, self.reg_pred = level.conf_pred, level.cls_pred, level.reg_pred

    def forward(self, features: Tensor, motion: Tensor) -> list[Tensor]:
        features = self.decouplers(torch.cat([features] * self.branch_count, dim=1))
        fused = self.mix(self.feature_projection(features) + self.motion_projection(motion))
        fused = fused if self.branch_count == 2 else torch.cat([fused, fused], dim=1)
        class_features, box_features = self.towers(fused).split(self.cls_pred.in_channels, dim=1)
        return [self.conf_pred(box_features), self.cls_pred(class_features), self.reg_pred(box_features)]


def lower_head(head: Any, feature_channels: int, motion_layout: Layout) -> None:
    """Replace the levels of `head` in place. `motion_layout` is the channel order of the motion features."""
    head.levels = nn.ModuleList(FrameFusionLevel(level, feature_channels, motion_layout) for level in head.levels)
