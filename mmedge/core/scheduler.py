"""Schedules a model's steps at its training frame rate, whatever the frame rate of the source."""

import math
from typing import NamedTuple

EARLY_TOLERANCE = 0.4  # in steps: a step takes the newest frame, even one with a timestamp this much later
TIMESTAMP_TOLERANCE_SECONDS = 1e-3  # Matroska's timestamp resolution
RESET_GAP_SECONDS = 2.0  # a longer gap between frames resets the state
_RATE_TOLERANCE = 0.1  # in steps
_MIN_ALIGNED_FRAMES = 3  # consecutive frames that are a whole number of intervals apart


class StepPlan(NamedTuple):
    """The steps for one frame: `repeat_count` on the previous frame, and then one on this frame."""

    reset: bool  # whether to discard the state first
    repeat_count: int
    stride: int  # the number of scheduled steps that each executed step replaces


class StepScheduler:
    """Maps frame times to steps at `fps`.

    Steps that are `interval` apart form a chain that no other step affects, so the other steps can be skipped.
    """

    def __init__(self, fps: float, interval: int = 1) -> None:
        self._fps, self._interval = fps, interval
        self.reset()

    def reset(self) -> None:
        self._last_step_time: float | None = None
        self._has_stepped = False
        self._aligned_frame_count = _MIN_ALIGNED_FRAMES

    def is_frame_due(self, time: float) -> bool:
        return self._count_due_steps(time) != 0

    def plan_steps(self, time: float | None, catch_up: bool = True) -> StepPlan | None:
        """Advance to a frame at `time`, or by one step if that is None. Return None if the frame is not due yet.

        Without `catch_up`, a late frame is treated as the successor of the previous one.
        """
        step_count = 1 if time is None else self._advance_clock(time)
        if step_count == 0:
            return None
        if step_count is None or not self._has_stepped:
            self._has_stepped, self._aligned_frame_count = True, _MIN_ALIGNED_FRAMES
            return StepPlan(reset=step_count is None, repeat_count=0, stride=1)
        if not catch_up:
            step_count, self._aligned_frame_count = min(step_count, self._interval), _MIN_ALIGNED_FRAMES
        # While frames stay on one chain, as at half the model's frame rate, nothing reads the other chains.
        self._aligned_frame_count = 0 if step_count % self._interval else self._aligned_frame_count + 1
        stride = self._interval if self._aligned_frame_count >= _MIN_ALIGNED_FRAMES else 1
        return StepPlan(reset=False, repeat_count=step_count // stride - 1, stride=stride)

    def _count_due_steps(self, time: float) -> int | None:
        """Return 0 for an early frame, and None after a gap or a backward jump."""
        if self._last_step_time is None:
            return 1
        elapsed_steps = (time - self._last_step_time) * self._fps
        if not -1 <= elapsed_steps <= RESET_GAP_SECONDS * self._fps + 1:
            return None
        return max(math.floor(elapsed_steps + EARLY_TOLERANCE), 0)

    def _advance_clock(self, time: float) -> int | None:
        step_count, last_time = self._count_due_steps(time), self._last_step_time
        # A source at about the model's frame rate drives the clock, so that drift never skips or repeats a frame.
        if last_time is None or step_count is None or abs((time - last_time) * self._fps - 1) <= _RATE_TOLERANCE:
            self._last_step_time = time
        else:
            self._last_step_time = last_time + step_count / self._fps
        return step_count
