"""Runs a model on a set of sources: cameras concurrently on a worker pool, and files sequentially on another thread."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue

import av

from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.inference.model import Model
from mmedge.runtime.pipeline.analyzer import FrameAnalysis, SourceAnalyzer
from mmedge.runtime.pipeline.camera_worker import CameraWorker
from mmedge.runtime.pipeline.file_runner import FileRunner
from mmedge.runtime.pipeline.listener import CompositeListener
from mmedge.runtime.sources.status import SourceStatus
from mmedge.utils.errors import MMEdgeError
from mmedge.video.frame import Frame
from mmedge.video.reader import VideoFile

_log = logging.getLogger("mmedge")
_POLL_SECONDS = 0.05
_SHUTDOWN_TIMEOUT_SECONDS = 1.0  # for the reader threads to close their connections
READ_ERRORS = MMEdgeError, av.FFmpegError, OSError, ValueError  # those that a corrupt video can cause


class Session:
    """`fps` is the frame rate of files that have no timestamps."""

    def __init__(self, model: Model, site: Site, sources: Sequence[Source], fps: float | None = None) -> None:
        self._model, self._site, self._fps = model, site, fps
        self.listeners = CompositeListener()
        self._ready_queue: SimpleQueue[CameraWorker | None] = SimpleQueue()  # FIFO; None stops a worker thread
        self._file_sources = [source for source in sources if not source.is_live]
        for source in sources:
            if model.manifest.task == "whole_frame" and (source.zones or source.ignore):
                raise MMEdgeError(f"{source.name} sets `zones` or `ignore`, which a whole-frame model cannot apply.")
        if self._file_sources:
            SourceAnalyzer(model, site, self._file_sources[0])  # fails early on a missing detector or unknown action
        self._cameras = [
            CameraWorker(source, site, SourceAnalyzer(model, site, source), self.listeners, self._ready_queue.put)
            for source in sources
            if source.is_live
        ]
        self._file_status: SourceStatus | None = None
        self._shutdown = threading.Event()
        self._errors: list[BaseException] = []  # these end the run
        self._read_error_messages: list[str] = []
        self._source_count = len(sources)
        self._has_video_results = False

    @property
    def statuses(self) -> list[SourceStatus]:
        """The status of each camera, followed by that of the current file."""
        return [camera.status for camera in self._cameras] + list(filter(None, [self._file_status]))

    def process_sources(self, is_stop_requested: Callable[[], bool], startup_timeout: float | None = None) -> None:
        """Run until every source has ended or `is_stop_requested` returns True.

        Raise `MMEdgeError` if, after `startup_timeout` seconds, every camera is down and none has produced a result.
        A video that cannot be read stops no other source, so call `check_read_errors` after closing the outputs.
        """
        worker_count = min(self._model.executor.worker_count, len(self._cameras))
        worker_threads = [self._start_thread(self._run_worker) for _ in range(worker_count)]
        reader_threads = [self._start_thread(partial(self._read_camera, camera)) for camera in self._cameras]
        file_thread = self._start_thread(self._process_files)
        source_threads = file_thread, *reader_threads
        start_time = time.monotonic()
        try:
            while not (is_stop_requested() or self._errors) and any(thread.is_alive() for thread in source_threads):
                if startup_timeout is not None and time.monotonic() - start_time > startup_timeout:
                    self._check_camera_startup()
                (file_thread.join if file_thread.is_alive() else time.sleep)(_POLL_SECONDS)
        finally:
            self._shutdown.set()
            for _ in worker_threads:
                self._ready_queue.put(None)
            for thread in (*worker_threads, file_thread):
                thread.join()
            deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
            for camera, thread in zip(self._cameras, reader_threads, strict=True):
                # A blocked reader thread is abandoned, unless it is processing a remote file and has outputs to close.
                thread.join(None if camera.is_remote_file else max(deadline - time.monotonic(), 0))
                self._call_and_record_error(camera.close)
        if self._errors:
            raise self._errors[0]
        if not self._has_video_results and not any(camera.status.analyzed_count for camera in self._cameras):
            self.check_read_errors()  # before the outputs close, which keeps those of a previous run

    def check_read_errors(self) -> None:
        """Raise `MMEdgeError` if any video could not be read."""
        if messages := self._read_error_messages:
            summary = f"{len(messages)} of {self._source_count} sources could not be read. The first error: "
            raise MMEdgeError(summary + messages[0] if self._source_count > 1 else messages[0])

    def _check_camera_startup(self) -> None:
        statuses = [camera.status for camera in self._cameras]
        if statuses and all(status.down_reason and not status.analyzed_count for status in statuses):
            raise MMEdgeError(f"Cannot open {statuses[0].name}: {statuses[0].down_reason}.")

    def _call_and_record_error(self, function: Callable[[], None]) -> None:
        try:
            function()
        except BaseException as error:  # `process_sources` re-raises it
            self._errors.append(error)

    def _start_thread(self, target: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._call_and_record_error, args=[target], daemon=True)
        thread.start()
        return thread

    def _run_worker(self) -> None:
        while (camera := self._ready_queue.get()) is not None and not self._shutdown.is_set():
            camera.process_packets()

    def _read_camera(self, camera: CameraWorker) -> None:
        camera.is_remote_file = camera.packet_reader.read_packets(self._shutdown)
        if camera.is_remote_file and not self._shutdown.is_set():
            self._process_video(camera.source, camera.open_remote_file, camera.status)

    def _process_files(self) -> None:
        for source in self._file_sources:
            if not self._shutdown.is_set():
                self._file_status = SourceStatus(source.name)
                self._process_video(source, partial(VideoFile, Path(source.url)), self._file_status)

    def _process_video(
        self, source: Source, open_video: Callable[[float | None], VideoFile], status: SourceStatus
    ) -> None:
        try:
            video = open_video(self._fps)
        except READ_ERRORS as error:
            self._record_read_error(source, error)
            return
        with video, closing(FileRunner(self._model, self._site, source)) as runner:
            try:
                for frame, analysis in self._analyze_frames(source, video, runner):
                    if not status.is_up:  # a video without a decodable frame gets no outputs
                        status.is_up = self._has_video_results = True
                        self.listeners.handle_source_opened(source, video.fps)
                    self._emit_frame(source, frame, analysis, status)
                    if self._shutdown.is_set():
                        break
            except BaseException:
                with suppress(Exception):  # the outputs that still work get an end for every start
                    self._end_open_events(runner)
                raise
        self._end_open_events(runner)
        if status.is_up:
            self.listeners.handle_source_closed(source)
        status.is_up, status.corrupt_packet_count = False, video.corrupt_packet_count
        if video.corrupt_packet_count:
            _log.warning("%s is corrupt: %d packets could not be decoded.", source.name, video.corrupt_packet_count)
        if video.missing_seconds:
            message = "%s is truncated: %.1f seconds of its stated duration could not be read, and have no results."
            _log.warning(message, source.name, video.missing_seconds)

    def _analyze_frames(
        self, source: Source, video: VideoFile, runner: FileRunner
    ) -> Iterator[tuple[Frame, FrameAnalysis | None]]:
        """Yield frames until the video ends or fails. A listener's exception does not pass through this generator."""
        try:
            yield from runner.process_frames(frame.with_view(source.rotation, source.crop) for frame in video)
        except READ_ERRORS as error:
            self._record_read_error(source, error)

    def _emit_frame(self, source: Source, frame: Frame, analysis: FrameAnalysis | None, status: SourceStatus) -> None:
        if analysis is None:
            self.listeners.handle_frame(source, frame, None)
            return
        try:
            self.listeners.handle_frame(source, frame, analysis.frame_result)
        finally:  # the event detector has already opened or closed these events
            for event in analysis.events:
                self.listeners.handle_event(event)
        status.record_frame(frame, analysis.frame_result, time.monotonic())

    def _end_open_events(self, runner: FileRunner) -> None:
        for event in runner.analyzer.event_detector.close("stopped"):
            self.listeners.handle_event(event)

    def _record_read_error(self, source: Source, error: Exception) -> None:
        reason = getattr(error, "strerror", None) or error  # the full message of FFmpeg's errors contains the URL
        message = str(error) if isinstance(error, MMEdgeError) else f"Cannot read the video {source.name}: {reason}."
        self._read_error_messages.append(message)
        if self._source_count > 1:
            _log.error("%s", message)
