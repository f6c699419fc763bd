"""Names of temporary files and directories, and removal of those whose process died."""

import os
import re
import shutil
import socket
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

_NAME_PATTERN = re.compile(r"\.(?P<name>.*)\.(?P<pid>\d{1,9})(?:\.mmedge-(?P<host_id>[0-9a-f]{8}))?\.part", re.DOTALL)
_MAX_NAME_BYTES = 200  # a file name holds 255
_OTHER_HOST_TIMEOUT_SECONDS = 86_400
_MAX_RESCAN_ENTRY_COUNT = 500
_large_directories: set[Path] = set()  # scanned only once, so that writing N files to one takes O(N) time


@cache
def _get_host_id() -> str:
    """Return an id of the PID namespace. Hosts and containers can share a directory, but not their PIDs."""
    identity = socket.gethostname()
    with suppress(OSError):
        identity += str(Path("/proc/self/ns/pid").readlink())
    return f"{zlib.crc32(os.fsencode(identity)):08x}"


def _get_own_suffix() -> str:
    return f".{os.getpid()}.mmedge-{_get_host_id()}.part"


def get_temporary_path(directory: Path, name: str) -> Path:
    """Return this process's hidden path in `directory` for the unfinished output `name`."""
    if len(encoded_name := os.fsencode(name)) > _MAX_NAME_BYTES:
        name = f"{zlib.crc32(encoded_name):08x}"
    return directory / f".{name}{_get_own_suffix()}"


def is_own_temporary_path(path: Path) -> bool:
    return path.name.endswith(_get_own_suffix())


def remove_orphaned_paths(directory: Path, name: str) -> None:
    """Remove the temporary paths that dead processes left in `directory`, before the output `name` is written."""
    if directory in _large_directories:
        return
    try:
        entry_names = [path.name for path in directory.iterdir()]
    except OSError:
        return
    if len(entry_names) > _MAX_RESCAN_ENTRY_COUNT:
        _large_directories.add(directory)
    for match in filter(None, map(_NAME_PATTERN.fullmatch, entry_names)):
        path = directory / match.string
        with suppress(OSError):
            if _is_orphaned(path, match, name):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _is_orphaned(path: Path, match: re.Match[str], output_name: str) -> bool:
    if match["host_id"] is None:  # any program could own `.NAME.PID.part`, unless NAME is the output
        return match["name"] == output_name and path.is_file() and _is_process_dead(int(match["pid"]))
    if match["host_id"] == _get_host_id():
        return _is_process_dead(int(match["pid"]))
    return time.time() - path.stat().st_mtime > _OTHER_HOST_TIMEOUT_SECONDS


def _is_process_dead(pid: int) -> bool:
    try:
        if os.name == "posix":  # elsewhere, signal 0 interrupts the process
            os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
