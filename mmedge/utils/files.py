"""Atomic writes of files and directories, so that a crash never leaves partial output."""

import errno
import os
import re
import secrets
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.temporary_paths import get_temporary_path, is_own_temporary_path, remove_orphaned_paths

_WRITE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)
_DESCRIPTOR_PATTERN = re.compile(r"(?:/dev|/proc/(?P<pid>\d+)(?:/task/\d+)?)/fd/(?P<descriptor>\d+)")
_MAX_SYMLINK_COUNT = 40


@contextmanager
def name_write_errors(output: Path | str, temporary_path: Path | None = None) -> Iterator[None]:
    """Make an OSError of the block name `output`, if it is a write error without a path or names `temporary_path`."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.errno in _WRITE_ERRNOS:
            raise OSError(error.errno, error.strerror, str(output)) from error
        if temporary_path and str(temporary_path) in str(error.filename):
            relative_path = str(error.filename).partition(str(temporary_path))[2]
            raise OSError(error.errno, error.strerror, f"{output}{relative_path}") from error
        raise


def match_descriptor_path(path: Path) -> re.Match[str] | None:
    """Return a match if `path` is, or links to, a file descriptor, as /dev/stdout and /dev/fd/3 do."""
    for _ in range(_MAX_SYMLINK_COUNT):
        path = Path(os.path.realpath(path.parent), path.name)
        if (match := _DESCRIPTOR_PATTERN.fullmatch(str(path))) or not path.is_symlink():
            return match
        path = path.parent / path.readlink()
    return None


def get_own_descriptor(path: Path) -> int | None:
    """Return the file descriptor of this process that `path` refers to, if any. Write to it instead of opening `path`.

    Opening a descriptor's path would create a second file offset, and fails for a socket.
    """
    match = match_descriptor_path(path)
    return int(match["descriptor"]) if match and match["pid"] in (None, str(os.getpid())) else None


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block exits without an exception.

    A pipe, a device or a file descriptor such as /dev/stdout is written to, and never replaced or truncated.
    """
    if path.is_dir():
        raise MMEdgeError(f"{path} is a directory; expected a file path.")
    is_special_file = path.exists() and not (path.is_file() or path.is_socket())
    if is_special_file or is_own_temporary_path(path):
        with name_write_errors(path):
            yield path
    elif match_descriptor_path(path):
        descriptor = get_own_descriptor(path)
        target = path if descriptor is None else descriptor
        path.stat()  # raises if the descriptor is closed
        with _create_temporary_file(Path(gettempdir(), secrets.token_hex(4)), path, 0o600) as temporary_path:
            yield temporary_path
            with temporary_path.open("rb") as source, open(target, "ab", closefd=descriptor is None) as file:
                shutil.copyfileobj(source, file)
    else:
        with _replace_file(path) as temporary_path:
            yield temporary_path


@contextmanager
def _create_temporary_file(target: Path, output: Path, mode: int) -> Iterator[Path]:
    """Yield an empty file beside `target`, and delete it on exit. Errors name `output`."""
    temporary_path = get_temporary_path(target.parent, target.name)
    with name_write_errors(output, temporary_path):
        target.parent.mkdir(parents=True, exist_ok=True)
        remove_orphaned_paths(target.parent, target.name)
        temporary_path.unlink(missing_ok=True)  # left by a dead process with the same PID
        temporary_path.touch(mode, exist_ok=False)
        try:
            yield temporary_path
        finally:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def _replace_file(path: Path) -> Iterator[Path]:
    target = path.resolve()
    previous_status = target.stat() if target.exists() else None
    with _create_temporary_file(target, path, 0o600 if previous_status else 0o666) as temporary_path:
        yield temporary_path
        _sync_file(temporary_path)
        if previous_status:
            _copy_permissions(previous_status, temporary_path)
        temporary_path.replace(target)
        sync_directory(target.parent)


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    """Apply the group, owner and mode of `status`, as far as the user's privileges and the file system allow."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(path, -1, status.st_gid)
            os.chown(path, status.st_uid, -1)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(status.st_mode))


def _sync_file(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_directory(directory: Path) -> None:
    """Make the entries of `directory` survive a power failure, on the file systems that support this."""
    with suppress(OSError):
        _sync_file(directory)


def check_replaceable(path: Path, is_own_output: Callable[[Path], bool], overwrite: bool) -> None:
    """Raise if writing `path` would destroy a file that `is_own_output` rejects, unless `overwrite` is set.

    `is_own_output` is called only for a non-empty regular file. An OSError or ValueError from it counts as False.
    """
    if overwrite or not path.is_file() or path.stat().st_size == 0 or match_descriptor_path(path):
        return
    with suppress(OSError, ValueError):
        if is_own_output(path):
            return
    raise MMEdgeError(
        f"{path} already exists and is not a replaceable output of this command. "
        "Specify another path, or pass --overwrite to replace it."
    )


def check_output_conflicts(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Raise if a path in `outputs` resolves to one of `inputs` or to another output."""
    used_paths = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in used_paths:
            raise MMEdgeError(f"{path} is already an input or an output of this command; specify another path.")
        used_paths.add(path.resolve())


@contextmanager
def create_staging_directory(directory: Path) -> Iterator[Path]:
    """Yield an empty directory on the same file system as `directory`, and delete it on exit."""
    if directory.exists() and not directory.is_dir():
        raise MMEdgeError(f"{directory} is a file; expected a directory.")
    target = directory.resolve()
    nearest_existing_path = next(path for path in (target, *target.parents) if path.exists())
    for path in {nearest_existing_path, target.parent}:
        remove_orphaned_paths(path, target.name)
    staging_directory = get_temporary_path(nearest_existing_path, f"{target.name}-{secrets.token_hex(4)}")
    with name_write_errors(directory, staging_directory):
        staging_directory.mkdir(0o700)
        try:
            yield staging_directory
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)


def check_directory_empty(directory: Path) -> None:
    """Raise if `directory` holds anything except the temporary paths of dead processes, which are removed."""
    remove_orphaned_paths(directory, directory.name)
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise MMEdgeError(f"{directory} already holds files. Specify an empty or new directory.")


@contextmanager
def write_directory_atomically(directory: Path, marker_name: str) -> Iterator[Path]:
    """Yield a staging directory whose files move to `directory` if the block exits without an exception.

    The file `marker_name` moves last, so its presence shows that `directory` is complete.
    """
    check_directory_empty(directory)
    with create_staging_directory(directory) as staging_directory:
        yield staging_directory
        names = sorted((path.name for path in staging_directory.iterdir()), key=lambda name: name == marker_name)
        move_files(staging_directory, names, directory)


def move_files(source_directory: Path, names: Iterable[str], target_directory: Path) -> None:
    """Move the files and directories `names` in order, after their contents have reached the disk."""
    paths = [source_directory / name for name in names]
    descendants = [descendant for path in paths if not path.is_symlink() for descendant in path.rglob("*")]
    for path in paths + descendants:
        if not path.is_symlink():
            (sync_directory if path.is_dir() else _sync_file)(path)
    target_directory.mkdir(parents=True, exist_ok=True)
    for path in paths:
        target = target_directory / path.relative_to(source_directory)
        if target.is_file() and not path.is_symlink():
            _copy_permissions(target.stat(), path)
        path.replace(target)
    sync_directory(target_directory)
    sync_directory(target_directory.parent)
