"""Writers for the JSON Lines files of `--events` and `--jsonl`."""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from io import BufferedRandom, FileIO
from pathlib import Path
from typing import Any

from mmedge.runtime.events.schema import EVENT_FIELDS
from mmedge.runtime.outputs.log_file import (
    MAX_LINE_BYTES,
    append_lines,
    is_partial_record,
    lock_log,
    parse_record,
    read_last_lines,
)
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import (
    check_replaceable,
    get_own_descriptor,
    match_descriptor_path,
    name_write_errors,
    write_atomically,
)
from mmedge.utils.temporary_paths import get_temporary_path, remove_orphaned_paths
from mmedge.video.urls import is_live_source

type LineWriter = Callable[[str], None]


def is_stream_path(path: Path) -> bool:
    """Return whether `path` is a pipe, a device, or a file descriptor such as /dev/stdout."""
    return bool(match_descriptor_path(path)) or (path.exists() and not (path.is_file() or path.is_dir()))


@contextmanager
def open_stream_writer(path: Path) -> Iterator[LineWriter]:
    """Yield an unbuffered line writer. After an OSError, repeat the call to write the remainder of the line."""
    descriptor = get_own_descriptor(path)
    path.stat()  # raises if the descriptor is closed
    with FileIO(path if descriptor is None else os.dup(descriptor), "a") as stream:
        remainder = b""

        def write_line(line: str) -> None:
            nonlocal remainder
            remainder = remainder or f"{line}\n".encode()
            with name_write_errors(path):
                while remainder:
                    remainder = remainder[os.write(stream.fileno(), remainder) :]

        yield write_line


class JsonlFile:
    """A regular file of events or, unless it `holds_events`, of results.

    If `path` has other content, this raises `MMEdgeError`. With `overwrite`, a writer replaces that content.
    """

    def __init__(self, path: Path, holds_events: bool, overwrite: bool) -> None:
        self._path, self._holds_events = path, holds_events
        if path.is_dir():
            raise MMEdgeError(f"{path} is a directory; expected a file path.")
        check_replaceable(path, self._is_own_output, overwrite)
        self._overwrite = overwrite
        path.resolve().parent.mkdir(parents=True, exist_ok=True)

    def _is_own_record(self, record: dict[str, Any]) -> bool:
        if not isinstance(record.get("source"), str):
            return False
        if self._holds_events:
            return "event" in record and record.keys() <= EVENT_FIELDS
        return record.keys() - {"clock"} in ({"source", "frame", "time", key} for key in ("people", "actions"))

    def _is_own_output(self, path: Path) -> bool:
        with path.open("rb") as file:
            line = file.readline(MAX_LINE_BYTES)
        return len(line) < MAX_LINE_BYTES and (is_partial_record(line) or self._is_own_record(parse_record(line)))

    def _should_discard_content(self) -> bool:
        return self._overwrite and self._path.is_file() and not self._is_own_output(self._path)

    def create_append_writer(self) -> LineWriter:
        """Return a line writer for a live run. It opens the path for each line, so the file can be rotated."""
        should_discard_content = self._should_discard_content()
        with lock_log(self._path) as log:
            if should_discard_content:
                log.truncate(0)
            # A run that dies between writing an event and recording its delivery leaves it queued.
            written_lines = set(read_last_lines(log)) if self._holds_events else set()

        def write_line(line: str) -> None:
            if (data := line.encode()) not in written_lines:
                with lock_log(self._path) as log:
                    append_lines(log, [data + b"\n"], is_durable=self._holds_events)

        return write_line

    @contextmanager
    def open_merging_writer(self, source_names: Collection[str]) -> Iterator[LineWriter]:
        """Yield a line writer for a run on files. The file changes only if the block exits without an exception.

        The lines replace a file that has only lines from video files. In any other file, such as a camera's log, they
        replace only the earlier lines of `source_names`.
        """
        target = self._path.resolve()
        remove_orphaned_paths(target.parent, spool_name := f"{target.name}.new")
        spool_path = get_temporary_path(target.parent, spool_name)
        with name_write_errors(self._path, spool_path):
            spool_path.touch(0o600)
            try:
                with spool_path.open("w+b") as spool:

                    def write_line(line: str) -> None:
                        with name_write_errors(self._path):  # before the context of another output sees the error
                            spool.write(f"{line}\n".encode())

                    yield write_line
                    spool.seek(0)
                    self._merge_lines(spool, source_names)
            finally:
                spool_path.unlink(missing_ok=True)

    def _get_video_file_name(self, line: bytes, source_names: Collection[str]) -> str | None:
        """Return the `source` of `line` if it is certainly a video file, whose lines can be computed again."""
        record = parse_record(line)
        if not self._is_own_record(record) or "clock" in record or is_live_source(name := record["source"]):
            return None
        if self._holds_events:
            return name if "action" in record else None
        return name if name in source_names or Path(name).suffix else None  # a camera's results may lack `clock`

    def _merge_lines(self, spool: BufferedRandom, source_names: Collection[str]) -> None:
        should_discard_content = self._should_discard_content()
        with lock_log(self._path) as log, self._path.open("rb") as existing_lines:
            is_log = False
            superseded_digest = hashlib.sha256()
            for line in () if should_discard_content else existing_lines:
                name = self._get_video_file_name(line, source_names)
                is_log |= name is None
                superseded_digest.update(line if name in source_names else b"")
            # Appending keeps the inode, which other programs may have open.
            if is_log and superseded_digest.digest() == hashlib.sha256().digest():
                append_lines(log, spool, is_durable=True)
            elif not is_log or superseded_digest.digest() != hashlib.file_digest(spool, "sha256").digest():
                existing_lines.seek(0)
                spool.seek(0)
                with write_atomically(self._path) as temporary_path, temporary_path.open("wb") as file:
                    for line in existing_lines if is_log else ():
                        if self._get_video_file_name(line, source_names) not in source_names:
                            file.write(line)
                    shutil.copyfileobj(spool, file)
