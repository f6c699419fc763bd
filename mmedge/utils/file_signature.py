"""Change detection for caches of file contents."""

from pathlib import Path


def get_file_signature(path: Path) -> tuple[int, ...]:
    """Return the size and modification time of `path`, or an empty tuple if it does not exist."""
    if not path.exists():
        return ()
    file_stat = path.stat()
    return file_stat.st_size, file_stat.st_mtime_ns
