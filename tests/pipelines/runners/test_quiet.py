import logging
import threading
from contextlib import ExitStack

from boxwright.pipelines.runners.quiet import quiet_beam


def test_beam_is_muted_until_the_last_of_two_overlapping_jobs_ends():
    def state():
        return logging.getLogger("apache_beam").level, threading.excepthook, list(logging.root.filters)

    before, first, second = state(), ExitStack(), ExitStack()
    first.enter_context(quiet_beam())
    muted = state()
    second.enter_context(quiet_beam())
    first.close()
    assert state() == muted != before
    second.close()
    assert state() == before
