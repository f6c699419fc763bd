"""Lowers YOWOv2 to a streaming step, whose output equals the model's on the clip that ends at the new frame."""

from collections.abc import Mapping
from copy import deepcopy
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from mmedge.deploy.lowering.frame_ops import FrameConv, Layout
from mmedge.deploy.lowering.fusion import lower_head
from mmedge.deploy.lowering.resnext import FrameResNeXt
from mmedge.deploy.lowering.shufflenet import FrameShuffleNet
from mmedge.deploy.lowering.timeline import Timeline
from mmedge.models.backbones.resnext import ResNeXt3d
from mmedge.models.backbones.shufflenet import ShuffleNet
from mmedge.models.detectors.yowov2 import YOWOv2
from mmedge.models.necks.spp import CrossStageSPP

_MOTION_LOWERINGS: dict[type, Any] = {ShuffleNet: FrameShuffleNet, ResNeXt3d: FrameResNeXt}


def _apply_input_layouts(neck: Any, layouts: list[Layout]) -> None:
    """Make the neck's first convolutions read the backbone's channels in the order of `layouts`."""
    neck.lateral3 = FrameConv(neck.lateral3, layouts[0])
    neck.lateral4 = FrameConv(neck.lateral4, layouts[1])
    if isinstance(neck.spp, CrossStageSPP):
        neck.spp.skip = FrameConv(neck.spp.skip, layouts[2])
        neck.spp.branch[0] = FrameConv(neck.spp.branch[0], layouts[2])
    else:
        neck.spp[0] = FrameConv(neck.spp[0], layouts[2])


class YOWOv2Stream(nn.Module):
    def __init__(self, model: YOWOv2, clip_len: int) -> None:
        super().__init__()
        model = deepcopy(model).eval()
        self.clip_len = clip_len
        self.backbone, self.neck, self.head = model.backbone, model.neck, model.head
        self.motion_backbone: Any = _MOTION_LOWERINGS[type(model.motion_backbone)](model.motion_backbone)
        if isinstance(self.backbone, ShuffleNet):
            self.backbone = FrameShuffleNet(self.backbone)
            _apply_input_layouts(self.neck, self.backbone.layouts)
        lower_head(self.head, self.neck.out_channels, self.motion_backbone.layouts[-1])
        self.eval()

    def step(self, frame: Tensor, state: Mapping[str, Tensor] | None) -> tuple[dict[str, Tensor], Timeline]:
        """Return the outputs for `frame`, (1, 3, H, W) RGB in 0..255, and a timeline with the next state and links."""
        timeline = Timeline(frame, state)
        motion = self.motion_backbone.apply_to_clip(timeline, timeline.get_latest_frames(self.clip_len))[-1]
        # Compute the temporal mean by addition, because ncnn cannot reduce axis 0.
        motion = reduce(torch.add, motion.split(1)) / len(motion) if len(motion) > 1 else motion
        if isinstance(self.backbone, FrameShuffleNet):
            features = self.backbone.apply_to_clip(timeline, timeline.get_latest_frames(1))
        else:
            features = self.backbone(frame)
        return self.head(self.neck(features), motion)._asdict(), timeline
