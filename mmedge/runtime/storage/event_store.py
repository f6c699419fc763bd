"""Commits the events of a live run to the database, and queues them for each destination.

While the database cannot be written, for example on a full disk, events are buffered in memory. Outputs then deliver
from that buffer, so that no camera stops and no alarm is delayed, and it is committed when the database recovers.
"""

import errno
import hashlib
import logging
import os
import sqlite3
import threading
import time
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace
from platformdirs import user_state_path

from mmedge.core.results import FrameResult
from mmedge.runtime.events.schema import Event
from mmedge.runtime.storage.database import DATABASE_NAME, EventDatabase, NewEvent, get_primary_error_code
from mmedge.runtime.storage.open_actions import OpenActions
from mmedge.runtime.storage.queues import MAX_QUEUED_EVENTS, log_undelivered_event
from mmedge.utils.errors import MMEdgeError

_log = logging.getLogger("mmedge")
_COMMIT_INTERVAL_SECONDS = 2  # for the progress of open actions, and for retries
_PRUNE_INTERVAL_SECONDS = 600
_MAX_LOGGED_STORED_EVENTS = 100
_TRANSIENT_SQLITE_CODES = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY
_TRANSIENT_ERRNOS = errno.ENOSPC, errno.EDQUOT


def get_data_directory(configured_directory: str | None) -> Path:
    """Default to the first `StateDirectory` of a systemd service, and otherwise to the user's state directory."""
    if directory := configured_directory or os.environ.get("STATE_DIRECTORY", "").partition(":")[0]:
        return Path(directory).absolute()
    with suppress(RuntimeError):
        if (path := user_state_path("mmedge")).is_absolute():
            return path
    raise MMEdgeError("The user has no home directory for the event store. Set `data_directory` in the site file.")


def _describe_error(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).rstrip(".")


class EventStore:
    """Create the queues of all destinations before `open`. Any thread may call the other methods."""

    name = "The event store"

    def __init__(self, directory: Path, source_names: Sequence[str]) -> None:
        self.path = directory / DATABASE_NAME
        self.error_message: str | None = None
        self.lost_count = 0  # events that were never committed
        self._source_names = sorted(source_names)
        self._database: EventDatabase | None = None
        self._queues: list[StoredQueue] = []
        self._buffer: deque[tuple[str, str]] = deque()  # the ids and records of uncommitted events
        self._open_actions = OpenActions()
        self._lock = threading.RLock()
        self._closed = threading.Event()

    @property
    def pending_count(self) -> int:
        return len(self._buffer)

    def create_queue(self, url: str, account: str | None) -> "StoredQueue":
        """Return the queue for `url`, which is stored and must contain no credentials.

        It begins with the backlog for `url` of each dead run that had the same `account`, or a source in common with
        this run. An `account` of None matches only by source, for a URL whose meaning depends on the process.
        """
        # The digest is truncated so that it does not reveal a token that serves as the user name.
        account_digest = hashlib.sha256(os.fsencode(uuid.uuid4().hex if account is None else account)).hexdigest()[:8]
        self._queues.append(queue := StoredQueue(self, url, account_digest))
        return queue

    def open(self) -> None:
        with self._lock:
            try:
                self._open_database()
            except (OSError, sqlite3.Error) as error:
                is_disk_full = isinstance(error, OSError) and error.errno in _TRANSIENT_ERRNOS
                if not is_disk_full and get_primary_error_code(error) not in _TRANSIENT_SQLITE_CODES:
                    raise MMEdgeError(
                        f"Cannot open the event store {self.path}: {_describe_error(error)}. "
                        "Set `data_directory` in the site file to use another directory."
                    ) from None
                self._record_error(error)
        threading.Thread(target=self._run_maintenance_loop, daemon=True).start()

    def _open_database(self) -> EventDatabase:
        destinations = {queue.url: queue.account_digest for queue in self._queues}
        self._database = database = EventDatabase(self.path.parent, self._source_names, destinations)
        for queue in self._queues:
            queue.stored_count = database.adopted_counts[queue.url]
        for url, count in database.orphaned_counts.items():
            _log.warning("%s holds %d undelivered events of other runs for %s.", self.path, count, url)
        return database

    def append_event(self, event: Event) -> Event:
        """Commit `event` with a new `id`, add it to every queue, and return it."""
        event = replace(event, id=(event_id := str(uuid.uuid4())))
        with self._lock:
            self._open_actions.record_event(event)
            if len(self._buffer) >= MAX_QUEUED_EVENTS:
                self._drop_oldest_event()
            self._buffer.append((event_id, event.to_json()))
            for queue in self._queues:
                queue.buffered_count += 1
            self._commit_unless_failing()
        return event

    def record_result(self, source_name: str, frame_index: int, frame_time: float, result: FrameResult) -> None:
        """Update the open actions of the source in memory, unless that would wait for a commit."""
        if self._lock.acquire(blocking=False):
            try:
                self._open_actions.record_result(source_name, frame_index, frame_time, result)
            finally:
                self._lock.release()

    def _drop_oldest_event(self) -> None:
        _, record = self._buffer.popleft()
        self.lost_count += 1
        for queue in self._queues:
            if queue.buffered_count > len(self._buffer):
                queue.buffered_count -= 1
                queue.lost_count += 1
                log_undelivered_event(record)

    def _commit_unless_failing(self) -> None:
        if self.error_message is None:  # otherwise the maintenance thread retries
            self._commit_changes()

    def _commit_changes(self) -> None:
        events = []
        for index, (event_id, record) in enumerate(self._buffer):
            urls = [queue.url for queue in self._queues if index >= len(self._buffer) - queue.buffered_count]
            events.append(NewEvent(event_id, record, urls))
        changed_ends = self._open_actions.changed_ends
        end_records = {end_id: end.to_json() if end else None for end_id, end in changed_ends.items()}
        try:
            database = self._database or self._open_database()
            database.set_blocking(self.error_message is None)
            database.commit_changes(events, end_records, {queue.url: queue.last_sequence for queue in self._queues})
        except (OSError, sqlite3.Error, MMEdgeError) as error:
            self._record_error(error)
            return
        self._buffer.clear()
        self._open_actions.mark_committed()
        for queue in self._queues:
            queue.stored_count, queue.buffered_count = queue.pending_count, 0
        if self.error_message is not None:
            _log.warning("%s has recovered.", self.name)
        self.error_message = None

    def _record_error(self, error: Exception) -> None:
        if self.error_message is None:
            _log.error("Cannot write %s: %s. New events are buffered in memory.", self.path, _describe_error(error))
        self.error_message = _describe_error(error)

    def _run_maintenance_loop(self) -> None:
        next_prune_time = time.monotonic()
        while not self._closed.wait(_COMMIT_INTERVAL_SECONDS):
            with self._lock:
                if self._closed.is_set():
                    return
                if self.error_message is not None or self._open_actions.changed_ends:
                    self._commit_changes()
                if time.monotonic() >= next_prune_time:
                    next_prune_time = time.monotonic() + _PRUNE_INTERVAL_SECONDS
                    self._prune_events()

    def _prune_events(self) -> None:
        if self._database:
            with suppress(sqlite3.Error):  # the next commit reports a lasting error
                self._database.prune_events()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._database:
                self._commit_changes()
                self._prune_events()
                self._database.close()


class StoredQueue:
    """The `MessageQueue` of one destination: its pending events in the database, followed by those in the buffer."""

    def __init__(self, store: EventStore, url: str, account_digest: str) -> None:
        self._store = store
        self.url, self.account_digest = url, account_digest
        self.stored_count = 0
        self.buffered_count = 0  # the pending events are the last ones in the buffer
        self.lost_count = 0
        self.last_sequence = 0  # of the last delivered event in the database

    @property
    def pending_count(self) -> int:
        return self.stored_count + self.buffered_count

    def _read_stored_events(self, limit: int) -> list[tuple[int, str]]:
        if not (self.stored_count and self._store._database):
            return []
        try:
            return self._store._database.read_pending_events(self.url, self.last_sequence, limit)
        except sqlite3.Error as error:
            raise OSError(f"cannot read {self._store.path}: {error}") from error

    def peek_message(self) -> str | None:
        with self._store._lock:
            for _, record in self._read_stored_events(1):
                return record
            self.stored_count = 0
            return self._store._buffer[-self.buffered_count][1] if self.buffered_count else None

    def remove_message(self, message: str) -> None:
        with self._store._lock:
            if self.peek_message() != message:  # it was dropped, or a late `open` queued a backlog before it
                return
            if self.stored_count:
                self.last_sequence = self._read_stored_events(1)[0][0]
                self.stored_count -= 1
                self._store._commit_unless_failing()
            else:
                self.buffered_count -= 1

    def close(self) -> None:
        with self._store._lock:
            if self.buffered_count:
                self._store._commit_changes()
            with suppress(OSError):
                for _, record in self._read_stored_events(_MAX_LOGGED_STORED_EVENTS):
                    log_undelivered_event(record)
            for _, record in list(self._store._buffer)[self._store.pending_count - self.buffered_count :]:
                log_undelivered_event(record)
            self.lost_count += self.buffered_count
            self.buffered_count = 0
