"""The dashboard's HTTP responses. Images are rendered and encoded only on request."""

import io
import json
import re
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from mmedge.core.results import FrameResult
from mmedge.runtime.config.site import Source
from mmedge.runtime.dashboard.metrics import render_metrics
from mmedge.runtime.sources.status import SourceStatus
from mmedge.runtime.storage.outbox import OutputStatus
from mmedge.video.drawing import annotate_frame, draw_zones
from mmedge.video.frame import Frame, ReformatterCache

_STATIC_FILES = {"/": ("web.html", "text/html; charset=utf-8"), "/web.js": ("web.js", "text/javascript")}
_MAX_IMAGE_WIDTH = 640  # pixels
_MAX_RECENT_EVENTS = 50


class Dashboard:
    def __init__(
        self,
        get_statuses: Callable[[], Sequence[SourceStatus]],
        get_outputs: Callable[[], Sequence[OutputStatus]],
        sources: Sequence[Source],
    ) -> None:
        self._get_statuses, self._get_outputs = get_statuses, get_outputs
        self._sources = {source.name: source for source in sources}
        self._events: deque[dict[str, Any]] = deque(maxlen=_MAX_RECENT_EVENTS)
        self._event_count = 0
        self._render_lock = threading.Lock()  # limits rendering to one core, for any number of clients
        self._jpeg_cache: dict[int, tuple[object, bytes]] = {}

    def record_event(self, event: dict[str, Any]) -> None:
        self._events.appendleft(event)
        self._event_count += 1

    def get_response(self, path: str) -> tuple[bytes, str] | None:
        """Return the body and content type for `path`, or None if there is no such resource."""
        if path in _STATIC_FILES:
            return Path(__file__).with_name(_STATIC_FILES[path][0]).read_bytes(), _STATIC_FILES[path][1]
        if path == "/metrics":
            return render_metrics(
                self._get_statuses(), self._get_outputs(), self._event_count
            ), "text/plain; version=0.0.4"
        if path == "/status.json":
            return json.dumps(self._build_status_summary()).encode(), "application/json"
        match = re.fullmatch(r"/cameras/(\d{1,4})\.jpg", path)
        if match and (jpeg := self._render_camera_image(int(match[1]))):
            return jpeg, "image/jpeg"
        return None

    def _build_status_summary(self) -> dict[str, Any]:
        return dict(
            cameras=[_summarize_source(status) for status in self._get_statuses()],
            outputs=[_summarize_output(output) for output in self._get_outputs()],
            events=list(self._events.copy()),
        )

    def _render_camera_image(self, index: int) -> bytes | None:
        statuses = self._get_statuses()
        if index >= len(statuses) or (latest_result := statuses[index].latest_result) is None:
            return None
        with self._render_lock:
            if self._jpeg_cache.get(index, (None,))[0] is not latest_result:
                source = self._sources[statuses[index].name]
                self._jpeg_cache[index] = latest_result, _render_jpeg(source, *latest_result)
            return self._jpeg_cache[index][1]


def _summarize_source(status: SourceStatus) -> dict[str, Any]:
    fps, lag = status.compute_recent_statistics()
    return dict(
        name=status.name,
        up=status.is_up,
        problem=status.down_reason,
        analysed=status.analyzed_count,
        dropped=status.dropped_count,
        damaged=status.corrupt_packet_count,
        outages=status.outage_count,
        fps=fps,
        lag=lag,
    )


def _summarize_output(output: OutputStatus) -> dict[str, Any]:
    return dict(name=output.name, problem=output.error_message, waiting=output.pending_count, lost=output.lost_count)


def _render_jpeg(source: Source, frame: Frame, result: FrameResult) -> bytes:
    """Return a downscaled JPEG of `frame`, annotated with `result` and the zones of `source`."""
    scale = min(_MAX_IMAGE_WIDTH / max(frame.size), 1)
    size = max(round(frame.size[0] * scale), 1), max(round(frame.size[1] * scale), 1)
    people = [person._replace(box=[coordinate * scale for coordinate in person.box]) for person in result.people]
    rgb = replace(frame, reformatters=ReformatterCache()).to_downscaled_rgb(size)
    image = Image.fromarray(annotate_frame(rgb, result._replace(people=people)))
    draw_zones(image, source.zones.values(), source.ignore.values())
    if (aspect_ratio := frame.sample_aspect_ratio) != 1:  # browsers ignore a JPEG's sample aspect ratio
        image = image.resize((max(round(image.width * aspect_ratio), 1), image.height))
    image.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue()
