"""Detection of gaps between frames, as opposed to a low frame rate."""

from collections import deque
from statistics import median_low

from mmedge.core.scheduler import RESET_GAP_SECONDS

_MAX_PERIODS = 2  # one skipped frame is not a gap
_MAX_INITIAL_INTERVAL_SECONDS = 10.0  # the first interval, which has no other to be compared with
_HISTORY_LENGTH = 5


class GapDetector:
    """`rate` is the limit on the analysed frames per second, if there is one."""

    def __init__(self, rate: float | None = None) -> None:
        self._min_period = 1 / rate if rate else 0.0
        self._recent_intervals: deque[float] = deque(maxlen=_HISTORY_LENGTH)
        self._previous_time: float | None = None

    def detect_gap(self, time: float) -> bool:
        """Advance to a frame at `time`, and return whether it follows a gap or a backward jump."""
        previous_time, self._previous_time = self._previous_time, time
        if previous_time is None:
            return False
        if (interval := time - previous_time) < 0:
            return True
        is_gap = interval > RESET_GAP_SECONDS and interval > self._compute_max_interval()
        self._recent_intervals.append(interval)
        return is_gap

    def _compute_max_interval(self) -> float:
        if not self._recent_intervals:
            return max(RESET_GAP_SECONDS + _MAX_PERIODS * self._min_period, _MAX_INITIAL_INTERVAL_SECONDS)
        return RESET_GAP_SECONDS + _MAX_PERIODS * max(self._min_period, median_low(self._recent_intervals))
