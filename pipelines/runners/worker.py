"""A worker process on this machine. It lives no longer than its launcher, which holds its standard input."""

import logging
import os
import sys
import threading

from boxwright.pipelines.runners.beam_import import allow_fast_import, import_beam
from boxwright.pipelines.runners.beam_internals import run_worker


def _exit_with_launcher(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(1)


def main(control_address: str, worker_id: str, log_level: str) -> None:
    # On Windows, a pending read of standard input blocks each library that asks about that stream as it loads.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_exit_with_launcher, args=(pipe,), daemon=True).start()
    logging.basicConfig(level=log_level)
    allow_fast_import()
    import_beam(runs_locally=True)
    run_worker(control_address, worker_id)


if __name__ == "__main__":
    main(*sys.argv[1:])
