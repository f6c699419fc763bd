"""Outputs that write one file per source: annotated videos and CVAT tracks."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av

from mmedge.core.results import FrameResult
from mmedge.runtime.config.site import Source
from mmedge.runtime.outputs.checksum_trailer import MP4_TRAILER, XML_TRAILER
from mmedge.runtime.outputs.cvat import CvatTracks, format_cvat_labels, is_generated_labels_file, open_cvat_writer
from mmedge.runtime.pipeline.listener import Listener
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import check_replaceable, write_atomically
from mmedge.video.drawing import annotate_frame
from mmedge.video.frame import Frame
from mmedge.video.writer import VideoWriter, open_fragmented_video_writer, open_video_writer

_log = logging.getLogger("mmedge")


def build_per_source_paths(path: Path | None, source_count: int, suffix: str) -> list[Path]:
    if path is not None and path.suffix.lower() != suffix:
        raise MMEdgeError(f"The output {path} must have the suffix {suffix}; name it {path.stem}{suffix}.")
    if path is None or source_count == 1:
        return [path] if path else []
    return [path.with_stem(f"{path.stem}-{number}") for number in range(1, source_count + 1)]


def is_previous_video_output(path: Path, video_path: Path) -> bool:
    """Return whether `path` is an unmodified annotated video from a run whose `--video` was `video_path`."""
    name_pattern = rf"{re.escape(video_path.stem)}(-\d+)?{re.escape(video_path.suffix)}"
    if re.fullmatch(name_pattern, path.name) and path.parent.resolve() == video_path.parent.resolve():
        with suppress(OSError):
            return path.is_file() and MP4_TRAILER.has_valid_checksum(path)
    return False


def check_media_replaceable(
    video_paths: Sequence[Path], cvat_paths: Sequence[Path], labels_path: Path | None, overwrite: bool
) -> None:
    """Raise unless `overwrite` is set, or every existing file is the unmodified output of a run on a file."""
    for path in video_paths:
        check_replaceable(path, MP4_TRAILER.has_valid_checksum, overwrite)
    for path in cvat_paths:
        check_replaceable(path, XML_TRAILER.has_valid_checksum, overwrite)
    if labels_path:
        check_replaceable(labels_path, is_generated_labels_file, overwrite)


class _PerSourceOutput(Listener):
    """A skipped frame reuses the previous result. `exit_stack` discards any files that are still open."""

    def __init__(self, exit_stack: ExitStack, sources: Sequence[Source], paths: Sequence[Path]) -> None:
        self._paths = {id(source): path for source, path in zip(sources, paths, strict=True)}
        self._exit_stacks = {key: ExitStack() for key in self._paths}
        self._latest_results: dict[int, FrameResult] = {}
        self.written_paths: list[Path] = []
        for source in sources:
            exit_stack.callback(self._abort_file, source)

    def _abort_file(self, source: Source) -> None:
        # The writer does not receive the run's exception, or it would report another output's write error as its own.
        with suppress(MMEdgeError, OSError, av.FFmpegError), self._exit_stacks[id(source)]:
            raise MMEdgeError("The output was aborted.")

    def _update_latest_result(self, source: Source, result: FrameResult | None) -> FrameResult:
        if result is not None:
            self._latest_results[id(source)] = result
        return self._latest_results[id(source)]

    def handle_source_closed(self, source: Source) -> None:
        try:
            self._exit_stacks[id(source)].close()
        except (OSError, av.FFmpegError) as error:
            raise MMEdgeError(f"Cannot write {self._paths[id(source)]}: {error.strerror}.") from error
        self.written_paths.append(self._paths[id(source)])


@contextmanager
def _open_replaceable_video_writer(path: Path, fps: float) -> Iterator[VideoWriter]:
    with write_atomically(path) as temporary_path:
        with open_video_writer(temporary_path, fps) as writer:
            yield writer
        MP4_TRAILER.append_checksum(temporary_path)


class AnnotatedVideoOutput(_PerSourceOutput):
    """A live source's recording cannot be generated again, so it gets no checksum and is not replaceable."""

    def __init__(self, exit_stack: ExitStack, sources: Sequence[Source], paths: Sequence[Path]) -> None:
        super().__init__(exit_stack, sources, paths)
        self._writers: dict[int, VideoWriter] = {}
        self.error_message: str | None = None

    def handle_source_opened(self, source: Source, fps: float) -> None:
        open_writer = open_fragmented_video_writer if source.is_live else _open_replaceable_video_writer
        writer_context = open_writer(self._paths[id(source)], fps)
        self._writers[id(source)] = self._exit_stacks[id(source)].enter_context(writer_context)

    def handle_frame(self, source: Source, frame: Frame, result: FrameResult | None) -> None:
        if id(source) not in self._writers:
            return
        try:
            image = annotate_frame(frame.to_rgb(), self._update_latest_result(source, result))
            self._writers[id(source)].write(image, frame.time, frame.sample_aspect_ratio)
        except (OSError, av.FFmpegError) as error:
            self.error_message = f"{self._paths[id(source)]} ends at {frame.time:.0f} seconds: {error.strerror}."
            if not source.is_live:
                raise MMEdgeError(f"Cannot write {self._paths[id(source)]}: {error.strerror}.") from error
            _log.error("%s", self.error_message)  # continue the run: events take priority over the recording
            with suppress(MMEdgeError):
                self.handle_source_closed(source)

    def handle_source_closed(self, source: Source) -> None:
        if self._writers.pop(id(source), None):
            super().handle_source_closed(source)


class CvatOutput(_PerSourceOutput):
    def __init__(
        self,
        exit_stack: ExitStack,
        sources: Sequence[Source],
        paths: Sequence[Path],
        labels_path: Path,
        classes: list[str],
    ) -> None:
        super().__init__(exit_stack, sources, paths)
        self._labels_path, self._classes = labels_path, classes
        directories = [Path(source.url).absolute().parent for source in sources]
        has_unique_names = len({Path(source.url).name for source in sources}) == len(sources)
        self._common_directory = None if has_unique_names else os.path.commonpath(directories)
        self._tracks = CvatTracks()  # of the current file

    def handle_source_opened(self, source: Source, fps: float) -> None:
        path = Path(source.url).absolute()
        video_name = path.relative_to(self._common_directory or path.parent).as_posix()
        writer_context = open_cvat_writer(self._paths[id(source)], video_name, self._classes)
        self._tracks = self._exit_stacks[id(source)].enter_context(writer_context)

    def handle_frame(self, source: Source, frame: Frame, result: FrameResult | None) -> None:
        if (latest_result := self._update_latest_result(source, result)).actions is None:
            self._tracks.add_frame(latest_result.people, frame.size)

    def handle_source_closed(self, source: Source) -> None:
        super().handle_source_closed(source)
        if len(self.written_paths) == 1:
            with write_atomically(self._labels_path) as temporary_path:
                temporary_path.write_text(format_cvat_labels(self._classes), encoding="utf-8")
            self.written_paths.append(self._labels_path)
