"""Runs one video's frames through a model, at the model's training frame rate."""

import math
from collections.abc import Callable

import numpy as np

from mmedge.core.results import Result
from mmedge.core.scheduler import StepScheduler
from mmedge.runtime.inference.tasks import PendingResult, TaskRunner
from mmedge.utils.errors import MMEdgeError
from mmedge.video.frame import Frame, ReformatterCache


class Stream:
    """The state of one video or camera. Push frames in order, from one thread at a time."""

    def __init__(self, scheduler: StepScheduler, create_runner: Callable[[], TaskRunner]) -> None:
        self._scheduler, self._create_runner, self._runner = scheduler, create_runner, create_runner()
        self._reformatters = ReformatterCache()
        self._latest_result: PendingResult | None = None

    def reset(self) -> None:
        """Discard the state, as for a new video."""
        self._scheduler.reset()
        if self._latest_result is not None:
            self._runner, self._latest_result = self._create_runner(), None

    def wants(self, time: float) -> bool:
        """Return whether a frame at `time` would be analysed. If not, the caller can skip preparing it."""
        return self._scheduler.is_frame_due(time)

    def push(self, rgb: np.ndarray, time: float | None = None) -> Result:
        """Analyse the (H, W, 3) uint8 RGB frame `rgb`. The result's boxes are in its pixels.

        With `time` in seconds, the model steps at its training frame rate: an early frame returns the previous result,
        a late frame first repeats the previous frame, and a gap of over two seconds resets the stream.
        """
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or not rgb.size:
            actual = f"{rgb.dtype} of shape {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            raise MMEdgeError(f"rgb must be a uint8 array of shape (height, width, 3), got {actual}.")
        if time is not None and not math.isfinite(time):
            raise MMEdgeError(f"time must be a finite number of seconds, got {time}.")
        return self._advance_state(lambda: Frame.from_rgb(rgb, self._reformatters), time)()

    def submit_frame(self, frame: Frame, catch_up: bool = True) -> PendingResult:
        """Submit a decoded `frame` as `push` does, and return a function that waits for its result.

        Without `catch_up`, a late frame is treated as the successor of the previous frame.
        """
        return self._advance_state(lambda: frame, frame.time, catch_up)

    def _advance_state(
        self, get_frame: Callable[[], Frame], time: float | None, catch_up: bool = True
    ) -> PendingResult:
        if plan := self._scheduler.plan_steps(time, catch_up):
            if plan.reset:
                self._runner = self._create_runner()
            self._latest_result = self._runner.submit_frame(get_frame(), plan)
        assert self._latest_result is not None  # the first frame is always due
        return self._latest_result
