"""The analysis state of one source: its model state, person tracks and open events."""

from typing import NamedTuple

from mmedge.core.results import FrameResult, Result
from mmedge.core.scheduler import StepScheduler
from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.events.detector import EventDetector
from mmedge.runtime.events.schema import Event
from mmedge.runtime.inference.model import Model
from mmedge.runtime.inference.tasks import PendingResult, StepFunction
from mmedge.runtime.pipeline.reporter import Reporter
from mmedge.video.frame import Frame


class FrameAnalysis(NamedTuple):
    frame_result: FrameResult
    smoothed_result: Result  # before thresholding
    events: list[Event]


class SourceAnalyzer:
    """Pass each frame to `submit_frame` and, unless that returns None, to `analyze_frame`.

    `submit_frame` may run ahead of `analyze_frame`, on another thread.
    """

    def __init__(self, model: Model, site: Site, source: Source, step_function: StepFunction | None = None) -> None:
        manifest = model.manifest
        rate = min(source.rate or manifest.fps, manifest.fps)
        self._stream = model.stream(step_function=step_function)
        self._scheduler = StepScheduler(rate)
        self._is_rate_limited = rate < manifest.fps
        self._has_skipped_frame = False
        self._reporter = Reporter(manifest, site, source.rate)
        self.event_detector = EventDetector(site, source, manifest.classes)

    def record_frame_drop(self) -> None:
        """Disable catch-up steps for the next frame, since they would cost the time that the drop saved."""
        self._has_skipped_frame = True

    def is_frame_due(self, time: float) -> bool:
        """Return whether `submit_frame` would accept a frame at `time`."""
        return self._scheduler.is_frame_due(time)

    def submit_frame(self, frame: Frame) -> PendingResult | None:
        """Start inference on `frame`. Return None if it is skipped because the source exceeds the analysis rate."""
        if self._scheduler.plan_steps(frame.time) is None:
            self._has_skipped_frame |= self._is_rate_limited
            return None
        catch_up = not self._has_skipped_frame
        self._has_skipped_frame = False
        return self._stream.submit_frame(frame, catch_up=catch_up)

    def analyze_frame(self, frame: Frame, pending: PendingResult) -> FrameAnalysis:
        result, smoothed_result = self._reporter.build_frame_result(pending(), frame.time, frame.size)
        events = self.event_detector.update(result, frame.number, frame.time, frame.size)
        return FrameAnalysis(result, smoothed_result, events)
