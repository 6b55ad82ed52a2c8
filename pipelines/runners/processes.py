"""Worker processes that we start and watch: Beam itself waits for ever on one that died."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import IO, Self

from boxwright.schemas.errors import RunnerError
from boxwright.schemas.remedies import setting

_LAST_BYTES, _LAST_LINES = 4000, 10  # Of a dead worker's standard error.


class WorkerPool:
    """One job's workers. If one of them dies, the `with` block ends with a RunnerError."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._processes: list[subprocess.Popen[bytes]] = []
        self._requests: dict[Callable[[], None], Callable[[], bool]] = {}  # `fail` to `is_answered`.
        self._death: str | None = None  # The message about the first worker that died.
        self._stopping = False
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.stop()
        if self._death and isinstance(error, Exception):
            raise RunnerError(self._death) from error

    def start(self, control_address: str, worker_id: str) -> None:
        verbose = logging.getLogger("apache_beam").isEnabledFor(logging.INFO)  # As under --debug.
        # A file, not a pipe: nobody reads it while the worker lives. Its watcher closes it.
        log = None if verbose else tempfile.TemporaryFile()  # noqa: SIM115
        level = "INFO" if verbose else "ERROR"
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", control_address, worker_id, level],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.PIPE,  # Closes when this process ends, however it ends.
            stderr=log,
            # Ctrl-C is for the launcher to handle. Each system ignores the other's argument.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._processes.append(process)
        threading.Thread(target=self._watch, args=(process, log), daemon=True).start()

    def expect(self, is_answered: Callable[[], bool], fail: Callable[[], None]) -> None:
        """Notes a request to a worker. `fail` is called if the workers stop before it is answered."""
        with self._lock:
            self._requests = {old: done for old, done in self._requests.items() if not done()} | {fail: is_answered}
        if self._stopping:
            self.stop()

    def stop(self) -> None:
        self._stopping = True
        for process in self._processes:
            process.kill()
        with self._lock:
            for fail, is_answered in self._requests.items():
                if not is_answered():
                    fail()
        for process in self._processes:
            with process:  # Closes its pipe, and waits.
                pass

    def _watch(self, process: subprocess.Popen[bytes], log: IO[bytes] | None) -> None:
        with log or nullcontext():
            status = process.wait()
            if not self._stopping:
                self._death = _explain_death(status, _last_lines(log) if log else [], self._size)
                self.stop()


def _last_lines(log: IO[bytes]) -> list[str]:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_BYTES))
    return log.read().decode(errors="replace").strip().splitlines()[-_LAST_LINES:]


def _explain_death(status: int, last_lines: list[str], workers: int) -> str:
    fate = f"exited with status {status}" if status >= 0 else f"died: {signal.strsignal(-status)}"
    output = " Its last output:" + "".join(f"\n  {line}" for line in last_lines) if last_lines else ""
    fewer = f" If memory ran out, add {setting('runner.workers', workers // 2)}" if workers > 1 else ""
    return f"A worker process {fate}.{output}\nRun the command again.{fewer}"
