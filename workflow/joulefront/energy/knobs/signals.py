"""Work that a signal must not cut short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Deliver signals after the block.

    Masking would not do: another thread would take the signal, and Python would still run the
    handler in this one.
    """
    held: dict[int, None] = {}
    handlers = {}
    try:
        if threading.current_thread() is threading.main_thread():
            for number in _STOPPING:
                if (handler := signal.getsignal(number)) is not None:
                    handlers[number] = handler
                    signal.signal(number, lambda caught, _: held.setdefault(caught))
        yield
    finally:
        for number, handler in reversed(handlers.items()):
            signal.signal(number, handler)
        for caught in held:
            signal.raise_signal(caught)
