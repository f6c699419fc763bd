"""Appends to a file of JSON lines that other processes can append to, replace or rotate."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

from mmedge.utils.files import sync_directory

MAX_LINE_BYTES = 2**20
_RECORD_PREFIXES = b'{"event": "', b'{"source": "'


def parse_record(line: bytes) -> dict[str, Any]:
    """Return an empty dict unless `line` is a JSON object."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return {}


def is_partial_record(line: bytes) -> bool:
    """Return whether `line` is what a crash leaves of a record. A power failure can pad it with null bytes."""
    line = line.rstrip(b"\0")
    has_prefix = any(line.startswith(prefix) or prefix.startswith(line) for prefix in _RECORD_PREFIXES)
    return has_prefix and not line.endswith(b"\n") and not parse_record(line)


@contextmanager
def lock_log(path: Path) -> Iterator[FileIO]:
    """Yield the file that is now at `path`, opened for appending and locked. It is empty or ends with a newline."""
    while True:
        with FileIO(path, "a+") as log:
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(log, fcntl.LOCK_EX)
            if path.exists() and os.path.samestat(path.stat(), os.fstat(log.fileno())):
                _repair_last_line(log)
                yield log
                return


def read_last_lines(log: FileIO) -> list[bytes]:
    """Return the lines in the last `MAX_LINE_BYTES` of `log`. The first one can be incomplete."""
    offset = max(log.seek(0, os.SEEK_END) - MAX_LINE_BYTES, 0)
    return os.pread(log.fileno(), MAX_LINE_BYTES, offset).splitlines()


def _repair_last_line(log: FileIO) -> None:
    size = log.seek(0, os.SEEK_END)
    if size and os.pread(log.fileno(), 1, size - 1) != b"\n":
        if is_partial_record(last_line := read_last_lines(log)[-1]):
            log.truncate(size - len(last_line))
        else:
            log.write(b"\n")


def append_lines(log: FileIO, lines: Iterable[bytes], is_durable: bool) -> None:
    """Append all of `lines`, or none of them. If `is_durable`, they survive a power failure."""
    size = log.seek(0, os.SEEK_END)
    try:
        for line in lines:
            while line:
                line = line[log.write(line) :]
        if is_durable:
            os.fsync(log.fileno())
    except OSError:
        with suppress(OSError):
            log.truncate(min(size, log.seek(0, os.SEEK_END)))
        raise
    if is_durable and not size:
        sync_directory(Path(log.name).resolve().parent)
