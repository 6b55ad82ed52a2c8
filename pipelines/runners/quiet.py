"""Beam writes a traceback, in one of four ways, for every failure that we go on to explain."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# These die of a lost connection whenever a worker or the job server does.
_BEAM_THREADS = ("beam_control_read", "read_grpc_client_inputs", "read_state", "run_worker", "wait_until_finish")
_LOG = logging.getLogger("apache_beam")


def beam_is_heard() -> bool:
    """Under --debug, or in a program that logs at INFO."""
    return _LOG.isEnabledFor(logging.INFO)


class _SharedSilence:
    """Logging belongs to the process, and jobs may overlap: the first one mutes Beam, and the last one restores it."""

    def __init__(self) -> None:
        self._lock, self._jobs, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self._lock:
            if not self._jobs:
                self._undo.enter_context(_muted())
            self._jobs += 1
        try:
            yield
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs:
                    self._undo.close()


quiet_beam = _SharedSilence().hold


@contextmanager
def _muted() -> Iterator[None]:
    if beam_is_heard():
        yield
        return
    from apache_beam.runners.worker import sdk_worker

    level, thread_hook = _LOG.level, threading.excepthook

    def report_unless_beams(failure: threading.ExceptHookArgs) -> None:
        if not (failure.thread and failure.thread.name.startswith(_BEAM_THREADS)):
            thread_hook(failure)

    _LOG.setLevel(logging.CRITICAL + 1)
    logging.root.addFilter(_is_not_beams)
    threading.excepthook = report_unless_beams
    sdk_worker.print = lambda *text, **where: None  # Standard error cannot be redirected: progress goes there.
    try:
        yield
    finally:
        _LOG.setLevel(level)
        logging.root.removeFilter(_is_not_beams)
        threading.excepthook = thread_hook
        sdk_worker.print = print


def _is_not_beams(record: logging.LogRecord) -> bool:
    return "apache_beam" not in record.pathname
