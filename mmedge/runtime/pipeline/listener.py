"""The interface through which outputs receive a run's frames and events."""

import threading

from mmedge.core.results import FrameResult
from mmedge.runtime.config.site import Source
from mmedge.runtime.events.schema import Event
from mmedge.video.frame import Frame


class Listener:
    """Methods are called from several threads, but never concurrently, and in order for each source."""

    def handle_source_opened(self, source: Source, fps: float) -> None:
        """Prepare for the first frame of `source`."""

    def handle_frame(self, source: Source, frame: Frame, result: FrameResult | None) -> None:
        """Receive `frame`. `result` is None if a file's frame was skipped because it exceeds the analysis rate."""

    def handle_event(self, event: Event) -> None:
        pass

    def handle_source_closed(self, source: Source) -> None:
        """Clean up after the last frame of `source`. This is called only for a source that was opened."""


class CompositeListener(Listener):
    """Forwards each call to all `members` while holding a lock."""

    def __init__(self) -> None:
        self.members: list[Listener] = []
        self._lock = threading.Lock()

    def _dispatch_call(self, method_name: str, *arguments: object) -> None:
        with self._lock:
            for member in self.members:
                getattr(member, method_name)(*arguments)

    def handle_source_opened(self, source: Source, fps: float) -> None:
        self._dispatch_call("handle_source_opened", source, fps)

    def handle_frame(self, source: Source, frame: Frame, result: FrameResult | None) -> None:
        self._dispatch_call("handle_frame", source, frame, result)

    def handle_event(self, event: Event) -> None:
        self._dispatch_call("handle_event", event)

    def handle_source_closed(self, source: Source) -> None:
        self._dispatch_call("handle_source_closed", source)
