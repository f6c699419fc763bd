"""Builds events and dispatchers without video, and reads the event store."""

import json
import resource
import sqlite3
from contextlib import ExitStack, closing, contextmanager

from mmedge.runtime.config.site import Source
from mmedge.runtime.events.schema import ActionStart
from mmedge.runtime.outputs.dispatcher import MessageDispatcher

CAMERA = Source("rtsp://127.0.0.1/door", name="door")  # never opened


def make_start_event(source="door", person=0):
    subject = dict(person=person, box=[1.0, 2.0, 3.0, 4.0], zones=[])
    return ActionStart(source, action="fall", **subject, frame=5, time=1.5, since=1.0, score=0.6)


@contextmanager
def open_dispatcher(source, add_outputs):
    """Yield a started dispatcher, after passing it to `add_outputs`. On exit, check its delivery."""
    with ExitStack() as exit_stack:
        add_outputs(dispatcher := MessageDispatcher(exit_stack, [source]))
        dispatcher.start_delivery()
        yield dispatcher
    dispatcher.check_delivery()


def query_store(directory, query):
    with closing(sqlite3.connect(f"{(directory / 'events.sqlite3').as_uri()}?mode=ro", timeout=60, uri=True)) as store:
        return [value for (value,) in store.execute(query)]


def read_stored_events(directory):
    return list(map(json.loads, query_store(directory, "SELECT record FROM events ORDER BY sequence")))


@contextmanager
def limit_file_size(byte_count):
    """Make this process's writes beyond `byte_count` fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
