"""Recursive search for video files."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import av
from av.stream import Disposition

_log = logging.getLogger("mmedge")

VIDEO_SUFFIXES = (
    *(".mp4", ".mkv", ".webm", ".avi", ".mov", ".m4v", ".mpg", ".mpeg"),
    *(".ts", ".mts", ".m2ts", ".wmv", ".flv", ".ogv", ".3gp", ".h264", ".seq"),
    *(".264", ".265", ".h265", ".hevc", ".dav", ".asf", ".mjpeg", ".mjpg", ".mxf", ".vob", ".3g2", ".f4v", ".y4m"),
)
# Binary files that are common beside videos. They are not opened.
_NON_VIDEO_SUFFIXES = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".avif", ".thm"),
    *(".wav", ".mp3", ".aac", ".m4a", ".flac", ".pdf", ".docx", ".xlsx", ".db", ".exe", ".dll", ".pyc"),
    *(".npy", ".npz", ".pkl", ".pth", ".pt", ".onnx", ".mat"),
    *(".lrv", ".lrf", ".part"),  # a camera's low-resolution copy of a video, and an incomplete file
)
# Self-contained formats only: a playlist would make FFmpeg open other files and URLs.
_PROBED_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,dhav,ifv,mxf,ogg,rm,nut,ivf,dv,wtv,yuv4mpegpipe,"
    "h264,hevc,vvc,obu,m4v,mpegvideo"
)
_TEXT_PROBE_BYTES = 4096
_MAX_LISTED_PATHS = 5


def find_files(directory: Path, suffixes: tuple[str, ...] | None = None) -> Iterator[Path]:
    """Yield the files under `directory` that have one of `suffixes`, or by default the videos, sorted by name.

    A video with an unknown suffix is recognised by its content. A warning names the skipped files that could be videos.
    Hidden files and the metadata that macOS adds to archives are skipped.
    """
    skipped_paths = []
    for path in _walk_files(directory):
        name = path.name.lower()
        if name.endswith(suffixes or VIDEO_SUFFIXES):
            if _is_visible(path.name):
                yield path
            elif suffixes is None and not name.startswith("._"):
                skipped_paths.append(path)
        elif suffixes is None and _is_visible(path.name) and _could_be_video(path):
            if _has_video_stream(path):
                yield path
            else:
                skipped_paths.append(path)
    if skipped_paths:
        names = ", ".join(str(path.relative_to(directory)) for path in skipped_paths[:_MAX_LISTED_PATHS])
        if unlisted_count := len(skipped_paths[_MAX_LISTED_PATHS:]):
            names += f" and {unlisted_count} more"
        _log.warning("Skipped files in %s that are hidden or not in a known video format: %s.", directory, names)


def _walk_files(directory: Path) -> Iterator[Path]:
    def log_error(error: OSError) -> None:
        if isinstance(error, PermissionError):
            _log.warning("Skipped the directory %s: %s.", error.filename, error.strerror)

    visited = set()
    for parent, subdirectories, filenames in os.walk(directory, onerror=log_error, followlinks=True):
        visited.add(Path(parent).resolve())
        subdirectories[:] = [
            name for name in sorted(subdirectories) if _is_visible(name) and Path(parent, name).resolve() not in visited
        ]
        yield from (Path(parent, name) for name in sorted(filenames))


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _could_be_video(path: Path) -> bool:
    """Return False for text files, special files and `_NON_VIDEO_SUFFIXES`."""
    try:
        if path.name.lower().endswith(_NON_VIDEO_SUFFIXES) or not path.is_file():
            return False
        with path.open("rb") as file:
            header = file.read(_TEXT_PROBE_BYTES)
    except OSError:
        return True
    return b"\0" in header and not header.startswith((b"\xff\xfe", b"\xfe\xff"))  # UTF-16 text contains zeros


def _has_video_stream(path: Path) -> bool:
    try:
        with av.open(f"file:{path}", container_options={"format_whitelist": _PROBED_FORMATS}) as container:
            streams = (
                stream for stream in container.streams.video if stream.codec_context and stream.codec_context.width
            )
            return any(not stream.disposition & Disposition.attached_pic for stream in streams)
    except av.FFmpegError:
        return False
