"""The interface of an output's message queue, and its in-memory implementation."""

import logging
from collections import deque
from typing import Protocol

_log = logging.getLogger("mmedge")
MAX_QUEUED_EVENTS = 100_000  # in memory
MAX_QUEUED_RESULTS = 10_000


def log_undelivered_event(message: str) -> None:
    _log.error("Undelivered event: %s", message)


class MessageQueue(Protocol):
    """A FIFO queue with one consumer, which removes a message only after it has delivered it."""

    lost_count: int

    @property
    def pending_count(self) -> int: ...

    def peek_message(self) -> str | None: ...

    def remove_message(self, message: str) -> None:
        """Remove `message`, which `peek_message` returned."""

    def close(self) -> None:
        """Report the pending messages, and count those that will not be kept as lost."""


class MemoryQueue:
    """Drops new messages while it is full. If it `holds_events`, each dropped message is logged."""

    def __init__(self, output_name: str, holds_events: bool) -> None:
        self.lost_count = 0
        self._output_name, self._holds_events = output_name, holds_events
        self._capacity = MAX_QUEUED_EVENTS if holds_events else MAX_QUEUED_RESULTS
        self._messages: deque[str] = deque()

    @property
    def pending_count(self) -> int:
        return len(self._messages)

    def append_message(self, message: str) -> None:
        if len(self._messages) < self._capacity:
            self._messages.append(message)
        else:
            self._drop_message(message)

    def _drop_message(self, message: str) -> None:
        if not self.lost_count:
            _log.error("%s is not accepting messages, so some are being dropped.", self._output_name)
        self.lost_count += 1
        if self._holds_events:
            log_undelivered_event(message)

    def peek_message(self) -> str | None:
        return self._messages[0] if self._messages else None

    def remove_message(self, message: str) -> None:
        self._messages.popleft()

    def close(self) -> None:
        while self._messages:
            self._drop_message(self._messages.popleft())
