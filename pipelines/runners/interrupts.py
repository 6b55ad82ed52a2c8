"""Remembers a Ctrl-C, since Beam's imports may swallow its exception in a bare `except` or in a callback."""

import signal
import threading
from typing import NoReturn

_received = threading.Event()


def remember_interrupts() -> None:
    """Makes SIGTERM an interrupt too. Only a program that owns its process may call this."""
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # A shell's background job ignores it.
        signal.signal(signal.SIGINT, _interrupt)


def raise_if_interrupted() -> None:
    if _received.is_set():
        raise KeyboardInterrupt


def _interrupt(*_: object) -> NoReturn:
    _received.set()
    raise KeyboardInterrupt
