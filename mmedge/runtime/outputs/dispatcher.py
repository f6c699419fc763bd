"""Dispatches results and events to JSON Lines files, an MQTT broker and Python callbacks."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mmedge.core.results import FrameResult
from mmedge.runtime.config.site import Source
from mmedge.runtime.events.schema import CameraUp, Event, format_current_time
from mmedge.runtime.outputs.jsonl import JsonlFile, LineWriter, is_stream_path, open_stream_writer
from mmedge.runtime.pipeline.listener import Listener
from mmedge.runtime.storage.event_store import EventStore, StoredQueue, get_data_directory
from mmedge.runtime.storage.outbox import Outbox, OutputStatus
from mmedge.runtime.storage.queues import MemoryQueue, MessageQueue
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.tls import TlsConfig
from mmedge.video.frame import Frame

type Callback = Callable[[dict[str, Any]], object]


def _create_json_callback(write_line: LineWriter) -> Callback:
    return lambda fields: write_line(json.dumps(fields))


class MessageDispatcher(Listener):
    """Add the event outputs, and then call `start_delivery`. `exit_stack` closes the outputs.

    If any of `sources` is live, events pass through the event store in `data_directory`, and file outputs are queued,
    so that a failure blocks nothing else.
    """

    def __init__(self, exit_stack: ExitStack, sources: Sequence[Source], data_directory: str | None = None) -> None:
        self._exit_stack = exit_stack
        self._source_names = {source.name for source in sources}
        self._live_source_names = [source.name for source in sources if source.is_live]
        self._camera_names: set[str] = set()  # excludes URLs that serve a complete file
        self._outboxes: list[Outbox] = []
        self._store: EventStore | None = None
        self._callback_queue: tuple[StoredQueue, Callback] | None = None
        self.result_callbacks: list[Callback] = []
        self.event_callbacks: list[Callback] = []  # they receive no backlog
        if self._live_source_names:
            self._store = EventStore(get_data_directory(data_directory), self._live_source_names)
            exit_stack.callback(self._store.close)

    @property
    def output_statuses(self) -> list[OutputStatus]:
        return [*self._outboxes, *filter(None, [self._store])]

    def add_result_file(self, path: Path, overwrite: bool = False) -> None:
        write_line = self._open_file_writer(path, holds_events=False, overwrite=overwrite)
        if self._store:
            write_line = self._add_memory_outbox(str(path), write_line, holds_events=False)
        self.result_callbacks.append(_create_json_callback(write_line))

    def add_event_file(self, path: Path, overwrite: bool = False) -> None:
        write_line = self._open_file_writer(path, holds_events=True, overwrite=overwrite)
        if not self._store:
            self.event_callbacks.append(_create_json_callback(write_line))
        elif is_stream_path(path):
            self._add_outbox(str(path), write_line, self._store.create_queue(path.absolute().as_uri(), account=None))
        else:
            self._add_outbox(str(path), write_line, self._store.create_queue(path.resolve().as_uri(), account=""))

    def add_event_broker(self, url: str, tls: TlsConfig) -> None:
        from mmedge.runtime.outputs.mqtt import BrokerAddress, Publisher

        address = BrokerAddress(url)
        publisher = self._exit_stack.enter_context(Publisher(address, tls, self._live_source_names))
        if self._store:
            queue = self._store.create_queue(address.url, address.username)
            self._add_outbox(publisher.name, publisher.publish_message, queue)
        else:
            enqueue_message = self._add_memory_outbox(publisher.name, publisher.publish_message, holds_events=True)
            self.event_callbacks.append(_create_json_callback(enqueue_message))

    def set_event_callback(self, callback: Callback) -> None:
        """Pass each event to `callback` synchronously, after those that a dead run's callback did not receive."""
        if self._store:
            self._callback_queue = self._store.create_queue("callback:", account=None), callback
        else:
            self.event_callbacks.append(callback)

    def start_delivery(self) -> None:
        if self._store:
            self._store.open()
            self._deliver_stored_events()

    def _open_file_writer(self, path: Path, holds_events: bool, overwrite: bool) -> LineWriter:
        if is_stream_path(path):
            return self._exit_stack.enter_context(open_stream_writer(path))
        file = JsonlFile(path, holds_events, overwrite)
        if self._store:
            return file.create_append_writer()
        return self._exit_stack.enter_context(file.open_merging_writer(self._source_names))

    def _add_outbox(self, name: str, deliver_message: LineWriter, queue: MessageQueue) -> Outbox:
        self._outboxes.append(outbox := Outbox(name, deliver_message, queue))
        self._exit_stack.callback(outbox.close)
        return outbox

    def _add_memory_outbox(self, name: str, deliver_message: LineWriter, holds_events: bool) -> LineWriter:
        outbox = self._add_outbox(name, deliver_message, queue := MemoryQueue(name, holds_events))

        def enqueue_message(message: str) -> None:
            queue.append_message(message)
            outbox.notify_consumer()

        return enqueue_message

    def check_delivery(self) -> None:
        """Raise `MMEdgeError` if any output did not receive a message. Call this after `exit_stack` has closed."""
        messages = []
        for outbox in self._outboxes:
            if count := outbox.lost_count + outbox.pending_count:
                reason = outbox.error_message or "delivery was too slow"
                messages.append(f"{outbox.name} did not receive {count} messages: {reason}.")
            if outbox.pending_count:
                messages.append(f"The event store keeps {outbox.pending_count} of them for the next start.")
        if messages:
            raise MMEdgeError(" ".join(messages))

    def handle_frame(self, source: Source, frame: Frame, result: FrameResult | None) -> None:
        if result is None:
            return
        if self._store:
            self._store.record_result(source.name, frame.number, frame.time, result)
        if self.result_callbacks:
            record = _build_result_record(source, frame, result)
            if source.name in self._camera_names:
                record["clock"] = format_current_time()
            for callback in self.result_callbacks:
                callback(record)

    def handle_event(self, event: Event) -> None:
        if isinstance(event, CameraUp):
            self._camera_names.add(event.source)
        if self._store:
            event = self._store.append_event(event)
            self._deliver_stored_events()
        for callback in self.event_callbacks:
            callback(event.to_dict())

    def _deliver_stored_events(self) -> None:
        for outbox in self._outboxes:
            outbox.notify_consumer()
        if self._callback_queue:
            queue, callback = self._callback_queue
            while (message := queue.peek_message()) is not None:
                try:
                    callback(json.loads(message))
                finally:  # an event that makes the callback raise would otherwise end every later run
                    queue.remove_message(message)


def _build_result_record(source: Source, frame: Frame, result: FrameResult) -> dict[str, object]:
    record = dict(source=source.name, frame=frame.number, time=round(frame.time, 4))
    if result.actions is not None:
        return dict(record, actions=result.actions)
    return dict(record, people=[person._asdict() for person in result.people])
