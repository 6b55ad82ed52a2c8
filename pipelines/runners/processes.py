"""Beam's multi-process mode, with workers that we start and watch: Beam itself waits for ever on one that died."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import IO, Any

from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.portability.fn_api_runner.worker_handlers import GrpcWorkerHandler, WorkerHandler
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from boxwright.pipelines.runners.quiet import beam_is_heard
from boxwright.schemas.errors import RunnerError
from boxwright.schemas.remedies import setting

_URN = "boxwright:env:watched_process:v1"
_LAST_BYTES, _LAST_LINES = 4000, 10  # Of a dead worker's standard error.


@contextmanager
def worker_processes(count: int) -> Iterator[SubprocessSDKEnvironment]:
    """The environment to give FnApiRunner. If one of its workers dies, the block ends with a RunnerError."""
    token = _CREW.set(crew := _Crew(count))
    try:
        yield _Environment("")
    except Exception as error:
        if crew.death is None:
            raise
        raise RunnerError(crew.death) from error
    finally:
        crew.stop()
        _CREW.reset(token)


class _Crew:
    """One job's workers, and the requests that they have yet to answer."""

    def __init__(self, size: int) -> None:
        self.death: str | None = None  # The message about the first worker that died.
        self._size = size
        self._processes: list[subprocess.Popen[bytes]] = []
        self._unanswered: list[Any] = []
        self._stopping = False
        self._lock = threading.Lock()

    def start(self, control_address: str, worker_id: str) -> None:
        # A file, not a pipe: nobody reads it while the worker lives. Its watcher closes it.
        log = None if beam_is_heard() else tempfile.TemporaryFile()  # noqa: SIM115
        level = "ERROR" if log else "INFO"
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", control_address, worker_id, level],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.PIPE,  # Closes when this process ends, however it ends.
            stderr=log,
            start_new_session=True,  # Ctrl-C is for the launcher to handle.
        )
        self._processes.append(process)
        threading.Thread(target=self._watch, args=(process, log), daemon=True).start()

    def expect(self, answer: Any) -> None:
        with self._lock:
            self._unanswered = [*(old for old in self._unanswered if not old.is_done()), answer]
        if self._stopping:
            self._fail_unanswered()

    def stop(self) -> None:
        self._stopping = True
        for process in self._processes:
            process.kill()
        self._fail_unanswered()
        for process in self._processes:
            with process:  # Closes its pipe, and waits.
                pass

    def _watch(self, process: subprocess.Popen[bytes], log: IO[bytes] | None) -> None:
        with log or nullcontext():
            status = process.wait()
            if not self._stopping:
                self.death = _explain_death(status, _last_lines(log) if log else [], self._size)
                self.stop()

    def _fail_unanswered(self) -> None:
        with self._lock:
            for answer in self._unanswered:
                if not answer.is_done():
                    answer.set(beam_fn_api_pb2.InstructionResponse(error="The worker has gone."))


def _last_lines(log: IO[bytes]) -> list[str]:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_BYTES))
    return log.read().decode(errors="replace").strip().splitlines()[-_LAST_LINES:]


def _explain_death(status: int, last_lines: list[str], workers: int) -> str:
    fate = f"exited with status {status}" if status >= 0 else f"died: {signal.strsignal(-status)}"
    output = " Its last output:" + "".join(f"\n  {line}" for line in last_lines) if last_lines else ""
    fewer = f" If memory ran out, add {setting('runner.workers', workers // 2)}" if workers > 1 else ""
    return f"A worker process {fate}.{output}\nRun the command again.{fewer}"


_CREW: ContextVar[_Crew] = ContextVar("crew")  # Beam constructs the handlers, and passes them nothing of ours.


class _Environment(SubprocessSDKEnvironment):
    def to_runner_api_parameter(self, context: object) -> tuple[str, bytes]:
        return _URN, b""


class _WatchedConnection:
    def __init__(self, connection: Any, crew: _Crew) -> None:
        self._connection, self._crew = connection, crew

    def push(self, request: Any) -> Any:
        answer = self._connection.push(request)
        self._crew.expect(answer)
        return answer

    def close(self) -> None:
        self._crew.stop()  # Otherwise Beam waits for the work in hand, even after a failure or Ctrl-C.
        self._connection.close()


class _Handler(GrpcWorkerHandler):
    control_conn: Any

    def __init__(self, payload: bytes, state: object, provision_info: object, grpc_server: object) -> None:
        super().__init__(state, provision_info, grpc_server)
        self.control_conn = _WatchedConnection(self.control_conn, _CREW.get())

    def start_worker(self) -> None:
        _CREW.get().start(self.control_address, self.worker_id)

    def stop_worker(self) -> None:
        """Closing the connection has done it."""


WorkerHandler.register_environment(_URN, bytes)(_Handler)
