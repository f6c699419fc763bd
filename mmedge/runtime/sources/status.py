"""A source's state and counters. One thread at a time writes them, and any thread may read them."""

import time
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, field

from mmedge.core.results import FrameResult
from mmedge.video.frame import Frame

LAG_BUCKETS = (0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 5)  # seconds
_STATISTICS_WINDOW_SECONDS = 5


@dataclass
class SourceStatus:
    name: str
    is_up: bool = False
    down_reason: str | None = None
    analyzed_count: int = 0
    dropped_count: int = 0  # frames dropped because of lag; excludes those skipped by the rate limit
    corrupt_packet_count: int = 0
    outage_count: int = 0
    lag_counts: list[int] = field(default_factory=lambda: [0] * (len(LAG_BUCKETS) + 1))
    lag_total: float = 0
    latest_result: tuple[Frame, FrameResult] | None = None  # rendered only on request
    _lag_samples: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=1000))  # (time, lag)

    def record_frame(self, frame: Frame, result: FrameResult, arrival_time: float) -> None:
        now = time.monotonic()
        lag = now - arrival_time
        self.latest_result = frame, result
        self.analyzed_count += 1
        self.lag_total += lag
        self.lag_counts[bisect_left(LAG_BUCKETS, lag)] += 1
        self._lag_samples.append((now, lag))

    def compute_recent_statistics(self) -> tuple[float, float]:
        """Return the results per second and the 95th percentile of the lag, over `_STATISTICS_WINDOW_SECONDS`."""
        now, samples = time.monotonic(), self._lag_samples.copy()
        lags = sorted(lag for sample_time, lag in samples if now - sample_time < _STATISTICS_WINDOW_SECONDS)
        if not lags:
            return 0, 0
        window_seconds = min(max(now - samples[0][0], 1), _STATISTICS_WINDOW_SECONDS)
        return len(lags) / window_seconds, lags[int(0.95 * (len(lags) - 1))]
