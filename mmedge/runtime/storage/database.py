"""The SQLite database of the event store, which all runs with the same data directory share."""

import json
import sqlite3
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from mmedge.runtime.storage.run_lock import RunLock
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import sync_directory

DATABASE_NAME = "events.sqlite3"
SCHEMA_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"mmev")
_BUSY_TIMEOUT_SECONDS = 5
_RETENTION_SECONDS = 30 * 86_400  # of delivered events
_MAX_DELIVERED_EVENTS = 100_000
_SCHEMA = (
    """CREATE TABLE events (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        created_at REAL NOT NULL, -- Unix time
        record TEXT NOT NULL -- JSON, as outputs receive it
    )""",
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        sources TEXT NOT NULL, -- a JSON array of names
        destinations TEXT NOT NULL -- a JSON object that maps each URL to its account digest
    )""",
    """CREATE TABLE pending_deliveries (
        run_id TEXT NOT NULL,
        destination TEXT NOT NULL,
        sequence INTEGER NOT NULL,
        PRIMARY KEY (run_id, destination, sequence)
    ) WITHOUT ROWID""",
    """CREATE TABLE open_actions (
        end_id TEXT PRIMARY KEY,
        run_id TEXT NOT NULL,
        end_record TEXT NOT NULL -- the event that ends the action if its run dies
    )""",
)


class NewEvent(NamedTuple):
    id: str
    record: str
    destinations: Iterable[str]  # the URLs that have not received it


def get_primary_error_code(error: BaseException) -> int:
    """Return the SQLite result code of `error` without its extended bits, or 0 for another kind of exception."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class EventDatabase:
    """One run's connection. Methods raise `sqlite3.Error`, and must not be called concurrently.

    Opening it ends the open actions of dead runs, and adopts their pending deliveries to `destinations`, which maps
    each URL to a digest of the account that writes to it.
    """

    def __init__(self, directory: Path, source_names: Sequence[str], destinations: Mapping[str, str]) -> None:
        self._directory, self._run_id = directory, uuid.uuid4().hex
        self._source_names, self._destinations = source_names, destinations
        self.orphaned_counts = Counter[str]()  # by URL: the pending deliveries of dead runs that were not adopted
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as stack:
            run_lock = RunLock(directory, self._run_id)
            run_lock.acquire()
            stack.callback(run_lock.release)
            self._connection = sqlite3.connect(
                directory / DATABASE_NAME, timeout=_BUSY_TIMEOUT_SECONDS, check_same_thread=False, autocommit=True
            )
            stack.callback(self._connection.close)
            self._execute = self._connection.execute
            self._read_version()  # before any write to a database that may be refused
            self._enable_wal()
            with self._begin_transaction(is_durable=True):
                if self._read_version() is None:
                    self._create_schema()
                self._recover_dead_runs()
                run = self._run_id, json.dumps(source_names), json.dumps(destinations)
                self._execute("INSERT INTO runs VALUES (?, ?, ?)", run)
                self.adopted_counts = self._count_pending_deliveries(self._run_id)
            sync_directory(directory.parent)
            self.close = stack.pop_all().close

    def _read_version(self) -> int | None:
        """Return None for an empty database. Raise `MMEdgeError` unless this release can use the database."""
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application_id, version, object_count = self._execute(query).fetchone()
        if not (application_id or version or object_count):
            return None
        path = self._directory / DATABASE_NAME
        if application_id != _APPLICATION_ID or version < 1:
            raise MMEdgeError(f"{path} is not an event store. Set `data_directory` to another directory.")
        if version > SCHEMA_VERSION:
            raise MMEdgeError(f"{path} has schema version {version}, newer than this mmedge reads. Upgrade mmedge.")
        return version

    # SQLite ignores the busy timeout when two connections change the journal mode at once.
    @retry(
        retry=retry_if_exception(lambda error: get_primary_error_code(error) == sqlite3.SQLITE_BUSY),
        wait=wait_random(0, 0.1),
        stop=stop_after_delay(_BUSY_TIMEOUT_SECONDS),
        reraise=True,
    )
    def _enable_wal(self) -> None:
        self._execute("PRAGMA journal_mode = WAL")

    def _create_schema(self) -> None:
        for statement in _SCHEMA:
            self._execute(statement)
        self._execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        self._execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    @contextmanager
    def _begin_transaction(self, is_durable: bool) -> Iterator[None]:
        """Every transaction survives a crash. Only one that `is_durable` is fsynced, and survives a power failure."""
        self._execute(f"PRAGMA synchronous = {'FULL' if is_durable else 'NORMAL'}")
        self._execute("BEGIN IMMEDIATE")
        try:
            yield
            self._execute("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._execute("ROLLBACK")

    def _recover_dead_runs(self) -> None:
        for run_id, sources, destinations in self._execute("SELECT * FROM runs ORDER BY rowid").fetchall():
            if (run_lock := RunLock(self._directory, run_id)).acquire():
                run_lock.release()
                self._recover_run(run_id, json.loads(sources), json.loads(destinations))

    def _recover_run(self, run_id: str, source_names: list[str], destinations: dict[str, str]) -> None:
        query = "SELECT end_id, end_record FROM open_actions WHERE run_id = ? ORDER BY rowid"
        for end_id, end_record in self._execute(query, [run_id]).fetchall():
            self._insert_event(run_id, NewEvent(end_id, end_record, destinations))
        self._execute("DELETE FROM open_actions WHERE run_id = ?", [run_id])
        # One URL can serve several accounts. With a camera in common, this run is the same service with a new account.
        has_common_source = not set(source_names).isdisjoint(self._source_names)
        for url, account_digest in self._destinations.items():
            if has_common_source or destinations.get(url) == account_digest:
                query = "UPDATE pending_deliveries SET run_id = ? WHERE run_id = ? AND destination = ?"
                self._execute(query, [self._run_id, run_id, url])
        if orphaned_counts := self._count_pending_deliveries(run_id):
            self.orphaned_counts += orphaned_counts
        else:
            self._execute("DELETE FROM runs WHERE id = ?", [run_id])

    def _count_pending_deliveries(self, run_id: str) -> Counter[str]:
        query = "SELECT destination, count(*) FROM pending_deliveries WHERE run_id = ? GROUP BY destination"
        return Counter(dict(self._execute(query, [run_id])))

    def _insert_event(self, run_id: str, event: NewEvent) -> None:
        query = "INSERT INTO events (id, created_at, record) VALUES (?, ?, ?)"
        sequence = self._execute(query, [event.id, time.time(), event.record]).lastrowid
        for url in event.destinations:
            self._execute("INSERT INTO pending_deliveries VALUES (?, ?, ?)", [run_id, url, sequence])

    def commit_changes(
        self, events: Sequence[NewEvent], end_records: Mapping[str, str | None], delivered_sequences: Mapping[str, int]
    ) -> None:
        """Apply all changes in one transaction, which is durable if there are `events`.

        `end_records` maps the `end_id` of an open action to its new record, or to None if it has ended.
        `delivered_sequences` maps a URL to the sequence number of the last event that it has received.
        """
        with self._begin_transaction(is_durable=bool(events)):
            for event in events:
                self._insert_event(self._run_id, event)
            for end_id, record in end_records.items():
                if record is None:
                    self._execute("DELETE FROM open_actions WHERE end_id = ?", [end_id])
                else:
                    self._execute("REPLACE INTO open_actions VALUES (?, ?, ?)", [end_id, self._run_id, record])
            for url, sequence in delivered_sequences.items():
                query = "DELETE FROM pending_deliveries WHERE run_id = ? AND destination = ? AND sequence <= ?"
                self._execute(query, [self._run_id, url, sequence])

    def read_pending_events(self, url: str, after_sequence: int, limit: int) -> list[tuple[int, str]]:
        """Return the sequence numbers and records of the oldest events that this run has to deliver to `url`."""
        query = """SELECT sequence, record FROM pending_deliveries JOIN events USING (sequence)
            WHERE run_id = ? AND destination = ? AND sequence > ? ORDER BY sequence LIMIT ?"""
        return self._execute(query, [self._run_id, url, after_sequence, limit]).fetchall()

    def prune_events(self) -> None:
        query = """DELETE FROM events WHERE (created_at < ? OR sequence <= (SELECT max(sequence) FROM events) - ?)
            AND sequence NOT IN (SELECT sequence FROM pending_deliveries)"""
        with self._begin_transaction(is_durable=False):
            self._execute(query, [time.time() - _RETENTION_SECONDS, _MAX_DELIVERED_EVENTS])

    def set_blocking(self, is_blocking: bool) -> None:
        """Set whether a write waits for another connection's transaction, or fails at once."""
        self._execute(f"PRAGMA busy_timeout = {int(1000 * _BUSY_TIMEOUT_SECONDS) if is_blocking else 0}")
