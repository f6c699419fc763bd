"""Lowers ShuffleNet to a form without channel shuffles.

Within a stage, each channel has one producer, a convolution, and one consumer, a later block. Each producer therefore
emits its channels sorted by consumer, and each consumer concatenates its slices. The permutations are folded into the
weights of both.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mmedge.deploy.lowering.frame_ops import FrameConv, FrameStem, Layout, apply_convolutions, pad_layout
from mmedge.deploy.lowering.timeline import Clip, Timeline


class _ChannelRoute(NamedTuple):
    """The channels that one consumer reads from one producer."""

    consumer: int
    producer: int
    output_channels: list[int]  # indices into the producer's output
    input_channels: list[int]  # the same channels, as indices into the consumer's input


def _route_channels(branch_width: int, block_count: int) -> list[_ChannelRoute]:
    """Return the routes of a stage whose blocks each produce `branch_width` channels.

    Producer 0 is the first block's shortcut, and producer b + 1 is block b. Consumer b is block b, and consumer
    `block_count` is the output of the stage.
    """
    bypassed = [(0, channel) for channel in range(branch_width)]  # (producer, channel) pairs
    sources_by_consumer: dict[int, list[tuple[int, int]]] = {}
    for block in range(block_count):
        shuffled = [source for channel in range(branch_width) for source in (bypassed[channel], (block + 1, channel))]
        bypassed = shuffled[:branch_width]
        sources_by_consumer[block + 1] = shuffled[branch_width:] if block + 1 < block_count else shuffled
    routes = []
    for consumer, sources in sources_by_consumer.items():
        for producer in sorted({producer for producer, _ in sources}):
            input_channels = [index for index, source in enumerate(sources) if source[0] == producer]
            output_channels = [sources[index][1] for index in input_channels]
            routes.append(_ChannelRoute(consumer, producer, output_channels, input_channels))
        padding = pad_layout(range(len(sources)))[len(sources) :]
        routes[-1].output_channels.extend(padding)
        routes[-1].input_channels.extend(padding)
    return routes


class _Stage(nn.Module):
    """One stage of the network.

    `input_branches` are the first block's two branches, up to and including their depthwise convolutions. The caller
    applies them and passes their outputs to `forward`.
    """

    def __init__(self, blocks: Any, input_layout: Layout) -> None:
        super().__init__()
        branch_width = blocks[0].branch[-1].out_channels
        hidden_layout = pad_layout(range(branch_width))
        self.routes_by_producer: list[list[_ChannelRoute]] = [[] for _ in range(len(blocks) + 1)]
        output_layouts: dict[int, list[int]] = defaultdict(list)  # by producer
        input_layouts = defaultdict(list, {0: list(input_layout)})  # by consumer
        for route in _route_channels(branch_width, len(blocks)):
            self.routes_by_producer[route.producer].append(route)
            output_layouts[route.producer] += route.output_channels
            input_layouts[route.consumer] += route.input_channels
        self.layout = input_layouts[len(blocks)]

        depthwise, pointwise = blocks[0].shortcut
        self.input_branches = nn.ModuleList([nn.Sequential(FrameConv(depthwise, output_layout=input_layout))])
        self.producers = nn.ModuleList([FrameConv(pointwise, input_layout, output_layouts[0])])
        for index, (first_conv, depthwise, last_conv) in enumerate(block.branch for block in blocks):
            branch = nn.Sequential(
                FrameConv(first_conv, input_layouts[index], hidden_layout),
                FrameConv(depthwise, output_layout=hidden_layout),
            )
            projection = FrameConv(last_conv, hidden_layout, output_layouts[index + 1])
            if index == 0:
                self.input_branches.append(branch)
                self.producers.append(projection)
            else:
                self.producers.append(branch.append(projection))

    def forward(self, branch_outputs: list[Tensor]) -> Tensor:
        slices_by_consumer: dict[int, list[Tensor]] = defaultdict(list)
        for index, (producer, routes) in enumerate(zip(self.producers, self.routes_by_producer, strict=True)):
            is_first_block = index < len(branch_outputs)
            output = producer(branch_outputs[index] if is_first_block else torch.cat(slices_by_consumer[index - 1], 1))
            sizes = [len(route.output_channels) for route in routes]
            slices = output.split(sizes, dim=1) if len(routes) > 1 else [output]
            for route, channel_slice in zip(routes, slices, strict=True):
                slices_by_consumer[route.consumer].append(channel_slice)
        return torch.cat(slices_by_consumer[max(slices_by_consumer)], dim=1)


class FrameShuffleNet(nn.Module):
    """Computes the (T, C, H, W) features of each stage, with the channel order that `layouts` lists."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.stem = FrameStem(backbone.stem)
        self.stages: Any = nn.ModuleList()
        self.layouts: list[Layout] = []
        layout: Layout = self.stem.layout
        for blocks in backbone.stages:
            stage = _Stage(blocks, layout)
            layout = stage.layout
            self.stages.append(stage)
            self.layouts.append(layout)

    def apply_to_clip(self, timeline: Timeline, clip: Clip) -> list[Tensor]:
        clip = self.stem.apply_to_clip(timeline, clip)
        first_stage, *other_stages = self.stages
        # Few results are reusable after the first depthwise convolutions. From there on the frames are stacked,
        # because a few large operations are faster than many small ones.
        branch_outputs = [
            timeline.stack_frames(apply_convolutions(branch, timeline, clip)) for branch in first_stage.input_branches
        ]
        features = [first_stage(branch_outputs)]
        for stage in other_stages:
            features.append(stage([branch(features[-1]) for branch in stage.input_branches]))
        return features
