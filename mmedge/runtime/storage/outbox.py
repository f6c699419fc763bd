"""Delivers a queue's messages to an output that can be slow, full or unreachable, on a separate thread."""

import logging
import threading
from collections.abc import Callable
from typing import Protocol

from tenacity import RetryError, Retrying, retry_if_exception_type, stop_when_event_set, wait_exponential

from mmedge.runtime.storage.queues import MessageQueue

_log = logging.getLogger("mmedge")
_FLUSH_TIMEOUT_SECONDS = 3
_POLL_SECONDS = 1  # an event store that opens late fills its queues without a notification


class OutputStatus(Protocol):
    name: str
    error_message: str | None

    @property
    def pending_count(self) -> int: ...

    @property
    def lost_count(self) -> int: ...


class Outbox:
    """Passes the messages of `queue` to `deliver_message` in order, and retries while it raises OSError."""

    def __init__(self, name: str, deliver_message: Callable[[str], None], queue: MessageQueue) -> None:
        self.name = name
        self.error_message: str | None = None
        self._deliver_message, self._queue = deliver_message, queue
        self._queue_lock = threading.Lock()  # excludes `close`; producers never wait for it
        self._message_added, self._message_delivered, self._closed = (threading.Event() for _ in range(3))
        threading.Thread(target=self._run_delivery_loop, daemon=True).start()

    @property
    def pending_count(self) -> int:
        return self._queue.pending_count

    @property
    def lost_count(self) -> int:
        return self._queue.lost_count

    def notify_consumer(self) -> None:
        """Call this after adding a message to the queue."""
        self._message_added.set()

    def _run_delivery_loop(self) -> None:
        retrying = Retrying(
            retry=retry_if_exception_type(OSError),
            wait=wait_exponential(multiplier=0.05, max=0.5),
            stop=stop_when_event_set(self._closed),
        )
        while not self._closed.is_set():
            self._message_added.clear()
            if not self.pending_count:
                self._message_added.wait(_POLL_SECONDS)
                continue
            try:
                retrying(self._deliver_next_message)
            except RetryError:
                return

    def _deliver_next_message(self) -> None:
        try:
            with self._queue_lock:
                if self._closed.is_set() or (message := self._queue.peek_message()) is None:
                    return
            self._deliver_message(message)
            with self._queue_lock:
                if self._closed.is_set():
                    return
                self._queue.remove_message(message)
        except OSError as error:
            if not self._closed.is_set():
                self._record_error(error.strerror or str(error))
            raise
        if self.error_message is not None:
            _log.warning("%s has recovered.", self.name)
        self.error_message = None
        self._message_delivered.set()

    def _record_error(self, error_message: str) -> None:
        if error_message != self.error_message:
            _log.error("%s: %s. Its messages are queued.", self.name, error_message)
        self.error_message = error_message

    def close(self) -> None:
        """Flush the queue until `_FLUSH_TIMEOUT_SECONDS` pass without a delivery, and close it."""
        while self.pending_count and self._message_delivered.wait(_FLUSH_TIMEOUT_SECONDS):
            self._message_delivered.clear()
        with self._queue_lock:
            self._closed.set()
            self._queue.close()
        self.notify_consumer()
