"""A lock file that shows other processes whether a run is alive. The kernel releases it when its process dies."""

import fcntl
from pathlib import Path


class RunLock:
    def __init__(self, directory: Path, run_id: str) -> None:
        self._path = directory / f"run-{run_id}.lock"

    def acquire(self) -> bool:
        """Return False if the lock is held, even by this process."""
        self._file = self._path.open("ab")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            return False
        return True

    def release(self) -> None:
        with self._file:
            self._path.unlink(missing_ok=True)
