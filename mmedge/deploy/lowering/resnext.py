"""Lowers the 3D ResNeXt to 2D operations on a timeline."""

from typing import Any

from torch import Tensor, nn

from mmedge.deploy.lowering.frame_ops import FrameConv, FrameStem, Layout, apply_convolutions
from mmedge.deploy.lowering.timeline import Clip, Timeline


def _add_residual(branch: Tensor, shortcut: Tensor) -> Tensor:
    return (branch + shortcut).relu()


class FrameResNeXt(nn.Module):
    def __init__(self, backbone: Any) -> None:
        super().__init__()
        blocks = [block for stage in backbone.stages for block in stage]
        self.stem = FrameStem(backbone.stem)
        self.branches: Any = nn.ModuleList(nn.ModuleList(map(FrameConv, block.branch)) for block in blocks)
        self.shortcuts: Any = nn.ModuleList(
            nn.ModuleList([FrameConv(block.shortcut)] if block.shortcut else []) for block in blocks
        )
        self.layouts: list[Layout] = [range(backbone.out_channels[-1])]

    def apply_to_clip(self, timeline: Timeline, clip: Clip) -> list[Tensor]:
        clip = self.stem.apply_to_clip(timeline, clip)
        for branch, shortcut in zip(self.branches, self.shortcuts, strict=True):
            branch_output = apply_convolutions(branch, timeline, clip)
            shortcut_output = apply_convolutions(shortcut, timeline, clip)
            clip = timeline.map_frames(_add_residual, branch_output, shortcut_output)
        return [timeline.stack_frames(clip)]
