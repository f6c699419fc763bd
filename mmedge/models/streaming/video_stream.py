"""Streams a video through a PyTorch model with the runtime's step schedule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched

import torch
from torch import Tensor

from mmedge.core.scheduler import StepScheduler
from mmedge.models.streaming.sampling import Sampling
from mmedge.models.streaming.state_context import State, StateContext

# The signature of `StreamModel.step_rows`: (frames, state, step_count, interval).
type StepFunction = Callable[[Tensor, State | None, int, int], tuple[dict[str, Tensor], StateContext]]

_MAX_BATCH_FRAMES = 16  # bounds the memory that a long segment takes


class VideoStream:
    """The model state and the step schedule of one video."""

    def __init__(self, sampling: Sampling) -> None:
        self._scheduler = StepScheduler(sampling.fps)
        self._interval = sampling.interval
        self._state: State | None = None
        self._last_frame = torch.empty(0)
        self._last_outputs: dict[str, Tensor] = {}

    def push(self, step_function: StepFunction, frames: Tensor, times: Sequence[float]) -> dict[str, Tensor]:
        """Return the (T, ...) outputs of the latest step at each of the (3, T, H, W) `frames`, at `times` seconds."""
        step_outputs = [self._last_outputs]
        pending_frames: list[Tensor] = []
        step_indices = []
        for frame, time in zip(frames.unbind(dim=1), times, strict=True):
            if plan := self._scheduler.plan_steps(time):
                if plan.reset:
                    step_outputs += self._run_steps(step_function, pending_frames)
                    pending_frames, self._state = [], None
                pending_frames += [self._last_frame] * plan.repeat_count + [frame]
                self._last_frame = frame
            step_indices.append(len(step_outputs) + len(pending_frames) - 1)
        step_outputs += self._run_steps(step_function, pending_frames)
        self._last_outputs = step_outputs[-1]
        return {name: torch.stack([step_outputs[index][name] for index in step_indices]) for name in self._last_outputs}

    def _run_steps(self, step_function: StepFunction, frames: list[Tensor]) -> list[dict[str, Tensor]]:
        step_outputs = []
        for batch in batched(frames, _MAX_BATCH_FRAMES):
            outputs, context = step_function(torch.stack(batch), self._state, len(batch), self._interval)
            self._state = context.next_state
            step_outputs += [{name: tensor[row] for name, tensor in outputs.items()} for row in range(len(batch))]
        return step_outputs


@dataclass(frozen=True)
class StreamSegment:
    """Marks a sample's frames as the continuation of `stream`, at `times` seconds."""

    stream: VideoStream
    times: Sequence[float]
