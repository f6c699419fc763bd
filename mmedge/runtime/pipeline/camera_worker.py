"""Processes one live source: decodes its queued packets, analyses the latest frame and emits events."""

import logging
import threading
from collections.abc import Callable

from msgspec.structs import replace

from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.events.schema import CameraDown, CameraUp, Event, format_current_time
from mmedge.runtime.pipeline.analyzer import SourceAnalyzer
from mmedge.runtime.pipeline.listener import Listener
from mmedge.runtime.sources.live_decoder import LiveDecoder
from mmedge.runtime.sources.packet_reader import PacketBatch, PacketReader
from mmedge.runtime.sources.status import SourceStatus
from mmedge.video.network import RemoteVideoFile, StreamConfig
from mmedge.video.reader import VideoFile

_log = logging.getLogger("mmedge")
_MAX_UNDECODED_PACKETS = 600  # from a keyframe on
_KEYFRAME_TIMEOUT_SECONDS = 600


class CameraWorker:
    """Calls `schedule_worker` when packets are pending, and not again until `process_packets` has run."""

    def __init__(
        self,
        source: Source,
        site: Site,
        analyzer: SourceAnalyzer,
        listener: Listener,
        schedule_worker: Callable[["CameraWorker"], None],
    ) -> None:
        self.source, self.analyzer = source, analyzer
        self.status = SourceStatus(source.name)
        self._stream_config = StreamConfig(source.url, site.timeout, source.transport, source.tls, source.proxy)
        self.packet_reader = PacketReader(self._stream_config, site.max_lag, self._schedule_processing)
        self.is_remote_file = False
        self._listener, self._schedule_worker = listener, schedule_worker
        self._decoder = LiveDecoder(self.status)
        self._lock = threading.Lock()
        self._is_scheduled = False
        self._is_opened = False
        self._is_down = False
        self._undecoded_count = 0  # packets from the first keyframe after the last decoded frame
        self._undecoded_since: float | None = None  # the arrival time of the first packet after that frame
        self._has_logged_keyframe_wait = False

    def open_remote_file(self, fps: float | None) -> VideoFile:
        """Open the source as a complete file. `fps` is its frame rate if it has no timestamps."""
        return RemoteVideoFile(self._stream_config, self.source.name, fps)

    def _schedule_processing(self) -> None:
        with self._lock:
            if not self._is_scheduled and self.packet_reader.has_pending_packets:
                self._is_scheduled = True
                self._schedule_worker(self)

    def process_packets(self) -> None:
        batch = self.packet_reader.dequeue_batch()
        if batch.disconnect_reason:
            self._handle_camera_down(batch.disconnect_reason)
        frame, dropped_count = self._decoder.decode_latest_frame(batch)
        if dropped_count:
            self.status.dropped_count += dropped_count
            self.analyzer.record_frame_drop()
        if frame or batch.disconnect_reason:
            self._undecoded_count, self._undecoded_since = 0, None
        if frame:
            frame = frame.with_view(self.source.rotation, self.source.crop)
        else:
            self._check_undecoded_packets(batch)
        if frame is not None and (pending := self.analyzer.submit_frame(frame)):
            if not self.status.is_up:
                self._handle_camera_up(batch.packets[-1].connection.fps)
            result, _, events = self.analyzer.analyze_frame(frame, pending)
            self._listener.handle_frame(self.source, frame, result)
            self._emit_events(events)
            self.status.record_frame(frame, result, batch.packets[-1].arrival_time)
        self._is_scheduled = False
        self._schedule_processing()

    def _check_undecoded_packets(self, batch: PacketBatch) -> None:
        """Report an outage if `batch`, which gave no frame, shows that the stream is undecodable.

        No frame is expected before a keyframe, which some cameras send less than once a minute.
        """
        for queued in batch.packets:
            self._undecoded_count += bool(self._undecoded_count or queued.packet.is_keyframe)
            self._undecoded_since = self._undecoded_since or queued.arrival_time
            wait_seconds = queued.arrival_time - self._undecoded_since
            if self._undecoded_count > _MAX_UNDECODED_PACKETS:
                self._handle_camera_down("no frame could be decoded")
            elif wait_seconds > _KEYFRAME_TIMEOUT_SECONDS:
                self._handle_camera_down(f"no frame could be decoded in {_KEYFRAME_TIMEOUT_SECONDS} seconds")
            elif not self._undecoded_count:
                self.status.down_reason = None  # of an earlier connection; it would end the command at startup
                if wait_seconds > self._stream_config.timeout and not self._has_logged_keyframe_wait:
                    self._has_logged_keyframe_wait = True
                    _log.info("%s is connected. Waiting for a keyframe.", self.source.name)

    def _emit_events(self, events: list[Event]) -> None:
        for event in events:
            self._listener.handle_event(replace(event, clock=format_current_time()))

    def _handle_camera_up(self, fps: float) -> None:
        if not self._is_opened:
            self._is_opened = True
            self._listener.handle_source_opened(self.source, fps)
        self.status.is_up, self.status.down_reason, self._is_down = True, None, False
        _log.info("%s is up.", self.source.name)
        self._emit_events([CameraUp(self.source.name)])

    def _handle_camera_down(self, reason: str) -> None:
        was_down, self._is_down = self._is_down, True
        self.status.is_up, self.status.down_reason = False, reason
        if not was_down:
            self.status.outage_count += 1
            _log.warning("%s is down: %s. Retrying.", self.source.name, reason)
            end_events = self.analyzer.event_detector.close("camera_down")
            self._emit_events([*end_events, CameraDown(self.source.name, reason)])

    def close(self) -> None:
        if self._is_opened:
            self._emit_events(self.analyzer.event_detector.close("stopped"))
            self._listener.handle_source_closed(self.source)
