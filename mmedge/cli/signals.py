"""Converts the signals that end a command to a stop request, so that the command can close its outputs."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_STOP_SIGNAL_NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"


@contextmanager
def catch_stop_signals() -> Iterator[Callable[[], bool]]:
    """Yield a function that returns whether a stop signal arrived. Under `nohup`, SIGHUP stays ignored."""
    received_signals: list[int] = []
    previous_handlers = {
        number: signal.signal(number, lambda number, _: received_signals.append(number))
        for number in signal.Signals
        if number.name in _STOP_SIGNAL_NAMES
        and not (number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN)
    }
    try:
        yield lambda: bool(received_signals)
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
