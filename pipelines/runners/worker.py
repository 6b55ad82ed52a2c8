"""A worker process on this machine. It lives no longer than its launcher, which holds its standard input."""

import logging
import os
import sys
import threading

from boxwright.pipelines.runners.beam_import import claim_process, import_beam

SIDE_INPUT_CACHE = 100 << 20  # Bytes.


def _exit_with_launcher() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(control_address: str, worker_id: str, log_level: str) -> None:
    threading.Thread(target=_exit_with_launcher, daemon=True).start()
    logging.basicConfig(level=log_level)
    claim_process()
    import_beam(runs_locally=True)

    from apache_beam.runners.worker.sdk_worker import SdkHarness

    SdkHarness(control_address, worker_id=worker_id, state_cache_size=SIDE_INPUT_CACHE).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
