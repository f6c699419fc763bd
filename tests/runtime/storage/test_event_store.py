"""Commits, recovery and pruning of the event store, and its behaviour on a full disk."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from commands import REPO
from loopback import wait_until
from msgspec.structs import asdict
from stored_events import limit_file_size, make_start_event, query_store, read_stored_events

from mmedge.core.results import FrameResult, Person
from mmedge.runtime.events.schema import ActionEnd, CameraUp
from mmedge.runtime.storage.database import SCHEMA_VERSION
from mmedge.runtime.storage.event_store import EventStore, get_data_directory
from mmedge.utils.errors import MMEdgeError

SAMPLES = REPO / "tests/formats/event_store"
URL = "mqtt://127.0.0.1:1883/mmedge/events"  # only a key; nothing connects to it


@pytest.fixture(autouse=True)
def short_commit_interval(monkeypatch):
    monkeypatch.setattr("mmedge.runtime.storage.event_store._COMMIT_INTERVAL_SECONDS", 0.05)


@contextmanager
def open_store(directory, source_name="door", url=URL, account=""):
    """Yield a store and its queue. Closing a store ends no action, so the next run sees it as a crash."""
    with closing(EventStore(directory, [source_name])) as store:
        queue = store.create_queue(url, account)
        store.open()
        yield store, queue


def drain_queue(queue):
    events = []
    while (message := queue.peek_message()) is not None:
        events.append(json.loads(message))
        queue.remove_message(message)
    return events


def append_events(store, count):
    return [store.append_event(CameraUp("door")).to_dict() for _ in range(count)]


def test_append_event_commits_with_unique_id_and_full_sync(tmp_path):
    with open_store(tmp_path) as (store, _):
        events = append_events(store, 3)
        assert read_stored_events(tmp_path) == events
        assert store._database._execute("PRAGMA synchronous").fetchone() == (2,)  # FULL
    assert len({event["id"] for event in events}) == 3
    assert query_store(tmp_path, "PRAGMA journal_mode") == ["wal"]


def test_queue_resumes_after_last_delivered_event(tmp_path):
    with open_store(tmp_path) as (store, queue):
        events = append_events(store, 3)
        queue.remove_message(queue.peek_message())
    with open_store(tmp_path) as (store, queue):
        events += append_events(store, 1)
        assert queue.pending_count == 3 and drain_queue(queue) == events[1:]
    with open_store(tmp_path) as (_, queue):
        assert not drain_queue(queue)
    assert not list(tmp_path.glob("*.lock"))


def test_open_ends_open_actions_of_dead_run_once_with_their_last_state(tmp_path):
    with open_store(tmp_path) as (store, queue):
        start = store.append_event(make_start_event(person=0))
        store.append_event(finished_start := make_start_event(person=1))
        store.append_event(ActionEnd(**asdict(finished_start), duration=1, reason="finished"))
        drain_queue(queue)
        store.record_result("door", 60, 9.0, FrameResult([Person(0, [5, 6, 7, 8], 0.9, dict(fall=0.8))]))
        store.record_result("door", 61, 9.5, FrameResult([Person(0, [0, 0, 1, 1], 0.9, {})]))
        wait_until(lambda: '"frame": 60' in query_store(tmp_path, "SELECT end_record FROM open_actions")[0])
    with open_store(tmp_path, "yard", url="file:///other.jsonl") as (_, queue):
        assert not drain_queue(queue)
    with open_store(tmp_path) as (_, queue):
        (end,) = drain_queue(queue)
    expected_fields = dict(event="end", box=[5, 6, 7, 8], frame=60, time=9, score=0.8, duration=8, reason="crashed")
    assert end == start.to_dict() | expected_fields | dict(id=end["id"]) and end["id"] != start.id
    assert len(read_stored_events(tmp_path)) == 4


def test_concurrent_runs_do_not_end_or_deliver_each_others_events(tmp_path):
    def run_store(person):
        with open_store(tmp_path, f"camera{person}", account=str(person)) as (store, queue):
            events = append_events(store, 5)
            assert store.error_message is None and drain_queue(queue) == events

    with ThreadPoolExecutor(4) as pool:  # they also race to create the database
        list(pool.map(run_store, range(4)))
    with open_store(tmp_path) as (first_store, first_queue):
        start = first_store.append_event(make_start_event())
        with open_store(tmp_path) as (_, second_queue):
            assert not drain_queue(second_queue)
        assert drain_queue(first_queue) == [start.to_dict()] == read_stored_events(tmp_path)[20:]


@pytest.mark.parametrize(
    ("source_name", "url", "account", "is_adopted"),
    [
        ("yard", URL, "token1", True),
        ("door", URL, "token2", True),
        ("yard", URL, "token2", False),
        ("door", f"{URL}/other", "token1", False),
    ],
)
def test_backlog_goes_only_to_its_destination(source_name, url, account, is_adopted, tmp_path, caplog):
    with open_store(tmp_path, account="token1") as (store, _):
        events = append_events(store, 2)
    with open_store(tmp_path, source_name, url, account) as (_, queue):
        assert drain_queue(queue) == (events if is_adopted else [])
    assert ("holds 2 undelivered events" in caplog.text) != is_adopted
    with open_store(tmp_path, account="token1") as (_, queue):
        assert drain_queue(queue) == ([] if is_adopted else events)
    assert not any(b"token" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize(("limit_name", "limit"), [("_RETENTION_SECONDS", -60), ("_MAX_DELIVERED_EVENTS", 1)])
def test_pruning_removes_only_delivered_events(limit_name, limit, tmp_path, monkeypatch):
    with open_store(tmp_path) as (store, queue):
        append_events(store, 3)
        drain_queue(queue)
        pending_events = append_events(store, 2)
    assert len(read_stored_events(tmp_path)) == 5
    monkeypatch.setattr(f"mmedge.runtime.storage.database.{limit_name}", limit)
    with open_store(tmp_path, "yard", "file:///other.jsonl"):
        wait_until(lambda: read_stored_events(tmp_path) == pending_events)


def test_full_disk_buffers_events_and_commits_them_later(tmp_path):
    with open_store(tmp_path) as (store, queue):
        events = append_events(store, 1)
        with limit_file_size(1):
            events += append_events(store, 2)
            delivered_events, error_message = drain_queue(queue), store.error_message
            pending_events = append_events(store, 2)
        assert error_message and delivered_events == events
        wait_until(lambda: store.error_message is None)
        assert read_stored_events(tmp_path) == events + pending_events
    with open_store(tmp_path) as (_, queue):
        assert drain_queue(queue) == pending_events


def test_action_that_ends_while_disk_is_full_is_not_ended_again(tmp_path):
    starts = [make_start_event(person=person) for person in range(2)]
    with open_store(tmp_path) as (store, _):
        store.append_event(starts[0])
        with limit_file_size(1):
            store.append_event(starts[1])
            for start in starts:
                store.append_event(ActionEnd(**asdict(start), duration=1, reason="finished"))
    with open_store(tmp_path) as (_, queue):
        assert [event.get("reason") for event in drain_queue(queue)] == [None, None, "finished", "finished"]


def test_full_disk_at_startup_delays_opening_and_keeps_backlog(tmp_path):
    with open_store(tmp_path) as (store, _):
        events = append_events(store, 2)
    with closing(EventStore(tmp_path, ["door"])) as store:
        queue = store.create_queue(URL, "")
        with limit_file_size(1):
            store.open()
            events += append_events(store, 1)
            buffered_message = queue.peek_message()
        wait_until(lambda: store.error_message is None)
        queue.remove_message(buffered_message)
        assert json.loads(buffered_message) == events[-1] and drain_queue(queue) == events


def test_full_buffer_counts_and_logs_lost_events(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("mmedge.runtime.storage.event_store.MAX_QUEUED_EVENTS", 2)
    with open_store(tmp_path) as (store, queue), limit_file_size(1):
        events = append_events(store, 3)
        queue.close()
    assert queue.lost_count == 3 and all(event["id"] in caplog.text for event in events)


@pytest.mark.parametrize("version", range(1, SCHEMA_VERSION + 1))
def test_stored_sample_is_recovered(version, tmp_path):
    """Never regenerate a sample. Add a directory for each new schema version."""
    directory = shutil.copytree(SAMPLES / f"v{version}", tmp_path / "store")
    with open_store(directory, "yard", account="user") as (_, queue):
        start, end = drain_queue(queue)
    assert (start["event"], start["action"], end["event"], end["reason"]) == ("start", "fall", "end", "crashed")


@pytest.mark.parametrize(
    ("statement", "expected_message"),
    [
        (f"PRAGMA user_version = {SCHEMA_VERSION + 1}", "newer than this mmedge reads. Upgrade mmedge."),
        ("PRAGMA application_id = 0", "is not an event store"),
        (None, "file is not a database"),
    ],
)
def test_open_refuses_unknown_database_without_changing_it(statement, expected_message, tmp_path):
    path = shutil.copytree(SAMPLES / "v1", tmp_path / "store") / "events.sqlite3"
    if statement:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)
    else:
        path.write_text("text" * 100)
    content = path.read_bytes()
    with pytest.raises(MMEdgeError, match=expected_message), open_store(path.parent):
        pass
    assert path.read_bytes() == content and list(path.parent.iterdir()) == [path]


def test_get_data_directory_prefers_site_then_systemd_then_user(state_directory, monkeypatch):
    assert get_data_directory(None) == state_directory
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/mmedge:/var/lib/other")
    assert get_data_directory(None) == Path("/var/lib/mmedge")
    assert get_data_directory("/data") == Path("/data")
