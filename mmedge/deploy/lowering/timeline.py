"""Finds the computations that a sliding window repeats, so that a stream evaluates each of them once.

The network runs on `DelayedValue`s instead of tensors. A delayed value is the result that a computation on the newest
frame had `lag` frames ago. Two positions of the window that are the same computation at different lags share one
evaluation per frame, and the older position reads the result from the stream's state.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mmedge.formats.manifest import FRAME_INPUT, StateLink


class DelayedValue(NamedTuple):
    node: int  # the index of a computation in the timeline; 0 is the input frame
    lag: int  # frames


type Clip = list[DelayedValue]  # oldest first


class Timeline:
    """The computations of one step. With `state=None`, past values read as zeros, which is enough to find `links`."""

    def __init__(self, frame: Tensor, state: Mapping[str, Tensor] | None) -> None:
        self.links: list[StateLink] = []
        self.next_state: dict[str, Tensor] = {}
        self._state = state
        self._results: list[Any] = [frame]
        self._depths = [0]  # for each node, the number of state reads on its longest path from the input frame
        self._node_indices: dict[Hashable, int] = {}

    @property
    def warmup_steps(self) -> int:
        """The number of steps on a constant frame after which the state no longer changes."""
        return max(self._depths)

    def get_latest_frames(self, count: int) -> Clip:
        return [DelayedValue(0, lag) for lag in reversed(range(count))]

    def apply_function(self, function: Callable[..., Any], *inputs: DelayedValue) -> DelayedValue:
        """Return `function(*inputs)`, evaluated at the step that computes the newest of `inputs`."""
        min_lag = min(value.lag for value in inputs)
        nodes = [self.materialize_value(DelayedValue(value.node, value.lag - min_lag)).node for value in inputs]
        key = (function, *nodes)
        if key not in self._node_indices:
            result = function(*(self._results[node] for node in nodes))
            self._add_node(key, result, max(self._depths[node] for node in nodes))
        return DelayedValue(self._node_indices[key], min_lag)

    def map_frames(self, function: Callable[..., Any], *clips: Clip) -> Clip:
        return [self.apply_function(function, *values) for values in zip(*clips, strict=True)]

    def materialize_value(self, value: DelayedValue) -> DelayedValue:
        """Return `value` as a state input with lag 0, so that results computed from it need no further state."""
        if value.lag == 0:
            return value
        if value not in self._node_indices:
            current = self._results[value.node]
            shape = tuple(int(size) for size in current.shape)
            name = f"t{value.node}" if value.node else FRAME_INPUT
            link = StateLink(f"{name}_ago{value.lag}", name, value.lag, shape)
            self.links.append(link)
            if value.node:  # the runtime buffers the input frames itself
                self.next_state[name] = current
            delayed = torch.zeros_like(current) if self._state is None else self._state[link.input]
            self._add_node(value, delayed, self._depths[value.node] + 1)
        return DelayedValue(self._node_indices[value], 0)

    def stack_frames(self, clip: Clip) -> Tensor:
        """Return `clip` as one (T, C, H, W) tensor. Results computed from it are not shared between steps."""
        frames = [self._results[self.materialize_value(value).node] for value in clip]
        return torch.cat(frames) if len(frames) > 1 else frames[0]

    def get_kernel_windows(self, clip: Clip, kernel_size: int, stride: int) -> list[dict[int, DelayedValue]]:
        """Return the inputs of each output of a temporal kernel, by tap index. Taps on padding are omitted."""

        def build_windows(values: Sequence[DelayedValue]) -> list[dict[int, DelayedValue]]:
            padding = kernel_size // 2
            return [
                {tap: values[start + tap] for tap in range(kernel_size) if 0 <= start + tap < len(values)}
                for start in range(-padding, len(values) - padding, stride)
            ]

        def get_computation_key(window: dict[int, DelayedValue]) -> Hashable:
            min_lag = min(value.lag for value in window.values())
            return tuple((tap, value.node, value.lag - min_lag) for tap, value in window.items())

        windows = build_windows(clip)
        if len({get_computation_key(window) for window in windows}) < len(windows):
            return windows
        # The padding at both ends affects every position, so no later computation repeats.
        return build_windows([self.materialize_value(value) for value in clip])

    def _add_node(self, key: Hashable, result: Any, depth: int) -> None:
        self._node_indices[key] = len(self._results)
        self._results.append(result)
        self._depths.append(depth)
