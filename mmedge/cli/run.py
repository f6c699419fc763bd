"""`mmedge run`: analyses videos and cameras, and writes results, events and annotated videos."""

import json
import logging
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from tqdm.contrib.logging import logging_redirect_tqdm

from mmedge.cli.progress import create_progress_bar
from mmedge.cli.signals import catch_stop_signals
from mmedge.core.results import FrameResult
from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.outputs.jsonl import JsonlFile
from mmedge.runtime.outputs.media_files import (
    AnnotatedVideoOutput,
    CvatOutput,
    build_per_source_paths,
    check_media_replaceable,
    is_previous_video_output,
)
from mmedge.runtime.pipeline.listener import Listener
from mmedge.runtime.pipeline.session import READ_ERRORS
from mmedge.runtime.service import load_site_model, open_session
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import check_output_conflicts, name_write_errors
from mmedge.utils.resources import BUNDLED_MODEL
from mmedge.video.frame import Frame
from mmedge.video.reader import VideoFile

_log = logging.getLogger("mmedge")
_STARTUP_TIMEOUT_SECONDS = 10  # without a site file, the command fails if no camera has opened by then


def _count_frames(source: Source) -> int | None:
    """Return the number of frames that the header of `source` states, or None if it is unknown."""
    if source.is_live or not Path(source.url).is_file():  # a pipe can be read only once
        return None
    try:
        with VideoFile(Path(source.url)) as video:
            return video.header_frame_count or round((video.header_duration or 0) * video.fps) or None
    except READ_ERRORS:  # the session reports it
        return 0


class _ProgressListener(Listener):
    def __init__(self, frame_counts: Sequence[int | None], is_hidden: bool) -> None:
        total_count = None if None in frame_counts else sum(filter(None, frame_counts))
        self.bar = create_progress_bar(total_count, is_hidden or total_count == 0)
        self._analyzed_count = 0
        self._start_time = time.perf_counter()

    def handle_frame(self, source: Source, frame: Frame, result: FrameResult | None) -> None:
        self._analyzed_count += result is not None
        self.bar.update()

    def format_summary(self) -> str:
        fps = self._analyzed_count / (time.perf_counter() - self._start_time)
        return f"Analysed {self._analyzed_count} frames, {fps:.1f} per second."


def _print_record(record: dict[str, Any]) -> None:
    with name_write_errors("standard output"):
        print(json.dumps(record), flush=True)


def _load_site(site_file: Path | None, options: dict[str, Any]) -> Site:
    """Return the site in `site_file` or the default site, overridden by the `options` that are not None."""
    overrides = {name: value for name, value in options.items() if value is not None}
    validated = Site.from_mapping(overrides, "An option")
    site = Site.read(site_file) if site_file else Site()
    return replace(site, **{name: getattr(validated, name) for name in overrides})


def _resolve_sources(site: Site, source_urls: list[str], video_path: Path | None) -> list[Source]:
    """Return the sources, without the annotated videos that a previous run wrote to a source directory."""
    named_paths = set(map(Path, source_urls))
    all_sources = site.resolve_sources(source_urls)
    sources = [
        source
        for source in all_sources
        if not video_path
        or Path(source.url) in named_paths
        or not is_previous_video_output(Path(source.url), video_path)
    ]
    return sources or all_sources


def _check_cvat_sources(sources: Sequence[Source]) -> None:
    for source in sources:
        if source.is_live:
            raise MMEdgeError(f"--cvat requires video files, and {source.name} is a camera or a URL.")
        if source.rotation or source.crop:
            raise MMEdgeError(
                f"{source.name} sets `rotation` or `crop`, so the boxes of --cvat would not fit its file."
            )


def main(
    *,
    source_urls: list[str],
    site_file: Path | None,
    backend: str,
    precision: str,
    detect_every: int | None,
    fps: float | None,
    jsonl: Path | None,
    video: Path | None,
    cvat: Path | None,
    overwrite: bool,
    **site_options: Any,
) -> None:
    site = _load_site(site_file, site_options)
    sources = _resolve_sources(site, source_urls, video)
    is_live = any(source.is_live for source in sources)
    video_paths = build_per_source_paths(video, len(sources), ".mp4")
    cvat_paths = build_per_source_paths(cvat, len(sources), ".xml")
    labels_path = cvat and cvat.with_suffix(".labels.json")
    output_paths = [Path(path) for path in (jsonl, site.events, *video_paths, *cvat_paths, labels_path) if path]
    input_paths = [Path(source.url) for source in sources if not source.is_live] + ([site_file] if site_file else [])
    check_output_conflicts([*input_paths, *Path(site.model or BUNDLED_MODEL).glob("*")], output_paths)
    if cvat:
        _check_cvat_sources(sources)
    check_media_replaceable(video_paths, cvat_paths, labels_path, overwrite)
    for path, holds_events in ((jsonl, False), (site.events, True)):
        if path and Path(path).is_file():
            JsonlFile(Path(path), holds_events, overwrite)  # rejects foreign content before the model loads
    frame_counts = [_count_frames(source) for source in sources]
    model = load_site_model(site, sources, backend, precision, detect_every=detect_every)
    if cvat and model.manifest.task == "whole_frame":
        raise MMEdgeError("--cvat requires a model that detects people. A whole-frame model has no boxes.")

    uses_stdout = not (output_paths or site.mqtt or site.web)
    with (
        catch_stop_signals() as is_stop_requested,
        open_session(model, site, sources, fps, overwrite=overwrite) as (session, dispatcher, exit_stack),
    ):
        if jsonl:
            dispatcher.add_result_file(jsonl, overwrite)
        if uses_stdout:
            dispatcher.result_callbacks.append(_print_record)
        video_output = AnnotatedVideoOutput(exit_stack, sources, video_paths) if video_paths else None
        cvat_output = CvatOutput(exit_stack, sources, cvat_paths, labels_path, model.classes) if labels_path else None
        media_outputs = [output for output in (video_output, cvat_output) if output]
        progress = _ProgressListener(frame_counts, is_hidden=is_live or (uses_stdout and sys.stdout.isatty()))
        session.listeners.members += [*media_outputs, progress]
        with progress.bar, logging_redirect_tqdm([_log]):
            session.process_sources(is_stop_requested, None if site_file else _STARTUP_TIMEOUT_SECONDS)

    _log.info("%s", progress.format_summary())
    for status in session.statuses:
        if status.dropped_count:
            _log.warning("%s: %d frames were dropped because of lag.", status.name, status.dropped_count)
    if video_output and video_output.error_message:
        raise MMEdgeError(video_output.error_message)
    if is_stop_requested() and not is_live:  # a signal is the normal way to end a live run
        _log.warning("Interrupted. The outputs contain the frames processed so far.")
        raise KeyboardInterrupt
    written_paths = [jsonl, site.events, *(path for output in media_outputs for path in output.written_paths)]
    if names := [str(path) for path in written_paths if path]:
        _log.info("Wrote %s", ", ".join(names) if len(names) < 5 else f"{len(names)} files")
    session.check_read_errors()
