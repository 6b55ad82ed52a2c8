"""Holds all that we patch in Beam or take from its private parts. Importing this module does not import Beam.

Where a later Beam lacks a target, its own behaviour applies: jobs are slower or noisier, and use Beam's own workers.
"""

import gc
import importlib
import logging
import random
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache, partial
from typing import Any
from weakref import WeakValueDictionary

from boxwright.imaging.patching import Function, Patches, skip
from boxwright.pipelines.runners.processes import WorkerPool

_LOG = logging.getLogger("apache_beam")
_WORKER, _PORTABILITY = "apache_beam.runners.worker", "apache_beam.runners.portability"
# These fail whenever a worker or the job server goes away.
_CONNECTION_THREADS = ("beam_control_read", "read_grpc_client_inputs", "read_state", "run_worker", "wait_until_finish")
_SIDE_INPUT_CACHE = 100 << 20  # Bytes.
_URN = "boxwright:env:watched_process:v1"
_POOLS = WeakValueDictionary[bytes, WorkerPool]()  # By id: Beam passes our handlers nothing of ours but bytes.
_RANDOM = random.Random()
# Beam can do without these, yet loads them if they are installed, which more than doubles the time.
_OPTIONAL = (
    *("apitools", "boto3", "bson", "pandas", "pyarrow"),
    *("apache_beam.io.gcp.bigquery", "google.api_core", "google.auth", "google.cloud"),
)
_fast_import = False


def _raise_usage_error(error: Function, parser: object, message: str) -> None:
    if not message.startswith("ambiguous option"):  # Beam ignores those.
        raise ValueError(message)


def _emit_unless_beams(emit: Function, record: logging.LogRecord) -> None:
    if "apache_beam" not in record.pathname:
        emit(record)


def _cached_by(key_of: Callable[[Any], object]) -> Function:
    """Returns a replacement that calls a function of one argument once for each key. None is not a key."""
    results: dict[object, Any] = {}

    def cached(function: Function, argument: object) -> Any:
        if (key := key_of(argument)) is None:
            return function(argument)
        return results[key] if key in results else results.setdefault(key, function(argument))

    return cached


def _patch_helper_thread(init: Function, processor: Any, *args: Any, **kwargs: Any) -> None:
    """Beam sets each stage up on a new thread, which would not see the patches."""
    if hasattr(processor, "create_execution_tree"):
        processor.create_execution_tree = partial(copy_context().run, processor.create_execution_tree)
    init(processor, *args, **kwargs)


def _loopback_server(make_server: Function, *args: Any, **kwargs: Any) -> Any:
    """Beam would listen on all interfaces, with no authentication, though its workers call localhost."""
    server = make_server(*args, **kwargs)
    listen = server.add_insecure_port
    server.add_insecure_port = lambda address: listen(address.replace("[::]", "localhost"))
    return server


class _Thread(threading.Thread):
    """Sees the patches of the thread that starts it, and logs a lost connection where Python would print it."""

    def start(self) -> None:
        vars(self)["run"] = partial(copy_context().run, self._run_and_log)
        super().start()

    def _run_and_log(self) -> None:
        try:
            super().run()
        except Exception:
            if not self.name.startswith(_CONNECTION_THREADS):
                raise
            _LOG.info("The thread %s failed.", self.name, exc_info=True)


# Beam would give the root logger a handler, and print where the program has none. Even its import does that.
LOGGING = Patches({"logging:basicConfig": skip, "logging:lastResort.emit": _emit_unless_beams})
ANY_RUNNER = Patches(
    {
        # Beam would take over Ctrl-C, print a usage text and exit, and decide which metrics later pipelines keep.
        f"{_PORTABILITY}.job_server:signal.signal": skip,
        "apache_beam.options.pipeline_options:_BeamArgumentParser.error": _raise_usage_error,
        "apache_beam.metrics.metrics_flag:MetricsFlag.set_default_pipeline_options": skip,
        # Beam reads each DoFn's source for a warning, and inspects its 30 methods eight times. That is half of a
        # small build. All functions given to `Map` share a class, so none of ours may use Beam's state or timers.
        "apache_beam.transforms.core:_check_fn_use_yield_and_return": skip,
        "apache_beam.transforms.core:get_signature": _cached_by(lambda method: getattr(method, "__func__", None)),
        "apache_beam.transforms.core:DoFn.default_type_hints": _cached_by(type),
        "apache_beam.transforms.userstate:get_dofn_specs": _cached_by(type),
    }
)
DIRECT_RUNNER = Patches(
    {
        f"{_WORKER}.bundle_processor:BundleProcessor.__init__": _patch_helper_thread,
        f"{_PORTABILITY}.fn_api_runner.worker_handlers:grpc.server": _loopback_server,
        # Our options would replace those of the program's own pipeline, and sampling would use up its random numbers.
        "apache_beam.io.filesystems:FileSystems.set_options": skip,
        "apache_beam.options.value_provider:RuntimeValueProvider.set_runtime_options": skip,
        f"{_WORKER}.opcounters:random.random": lambda _: _RANDOM.random(),
        f"{_WORKER}.opcounters:random.randint": lambda _, *ends: _RANDOM.randint(*ends),
        # Nobody reads this job's metrics, and each stage would end by waiting up to 200 ms for the profiler to wake.
        f"{_WORKER}.bundle_processor:BundleProcessor.monitoring_infos": lambda *_: [],
        f"{_WORKER}.statesampler:StateSampler.start": skip,
        # Weighing a side input walks the globals of every loaded module. Ours are small, and go when the job ends.
        f"{_WORKER}.statecache:get_deep_size": lambda *_: 1,
    }
)
# Beam prints these tracebacks besides reporting the failure. gRPC starts the threads, so ours cannot be told apart.
CONNECTIONS = Patches(
    {
        f"{_WORKER}.sdk_worker:print": skip,
        f"{_WORKER}.sdk_worker:threading.Thread": _Thread,
        f"{_WORKER}.data_plane:threading.Thread": _Thread,
        f"{_WORKER}.worker_pool_main:threading.Thread": _Thread,
        f"{_PORTABILITY}.portable_runner:threading.Thread": _Thread,
        f"{_PORTABILITY}.fn_api_runner.worker_handlers:threading.Thread": _Thread,
    },
    all_threads=True,
)


def allow_fast_import() -> None:
    """Declares that the process is ours: no other pipeline will run in it, so none can miss Beam's connectors."""
    global _fast_import
    _fast_import = True


def import_beam(*, runs_locally: bool) -> None:
    """Imports Beam, which on a small dataset takes longer than the work. Only our own processes take shortcuts."""
    if not _fast_import:
        importlib.import_module("apache_beam")
        return
    hidden = [name for name in _OPTIONAL if runs_locally and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # They seem not to be installed.
    gc.disable()  # A quarter of the time would go into looking for garbage that is not there.
    try:
        importlib.import_module("apache_beam")
    finally:
        gc.enable()
        for name in hidden:
            del sys.modules[name]


@contextmanager
def patched(*, direct: bool, in_process: bool) -> Iterator[None]:
    """Imports Beam, and applies the patches for one job."""
    with LOGGING.applied(), ExitStack() as stack:
        import_beam(runs_locally=direct)
        stack.enter_context(ANY_RUNNER.applied())
        if direct:
            stack.enter_context(DIRECT_RUNNER.applied())
        if not in_process:
            stack.enter_context(CONNECTIONS.applied())
            _LOG.addHandler(handler := logging.NullHandler())  # For gRPC's threads, which do not see `LOGGING`.
            stack.callback(_LOG.removeHandler, handler)
        yield


def original_error(error: Exception) -> BaseException | None:
    """Returns what a step in this process raised. Beam raises a copy, with the step's name added to it."""
    return error.__context__ if hasattr(error, "_tagged_with_step") else error


def process_environment(pool: WorkerPool) -> Any:
    """Returns the environment that makes FnApiRunner use the pool's processes, or None if Beam lacks the parts."""
    _POOLS[key := b"%d" % id(pool)] = pool
    try:
        return _register_environment()(key.decode())
    except (ImportError, AttributeError):
        return None


@cache
def _register_environment() -> Any:
    from apache_beam.portability.api import beam_fn_api_pb2
    from apache_beam.runners.portability.fn_api_runner.worker_handlers import GrpcWorkerHandler, WorkerHandler
    from apache_beam.runners.worker.sdk_worker import SdkHarness  # noqa: F401  # For `run_worker`.
    from apache_beam.transforms.environments import SubprocessSDKEnvironment

    class Environment(SubprocessSDKEnvironment):
        def to_runner_api_parameter(self, context: object) -> tuple[str, bytes]:
            return _URN, self.command_string.encode()

    class Handler(GrpcWorkerHandler):
        def __init__(self, payload: bytes, *args: object) -> None:
            super().__init__(*args)
            pool, connection = _POOLS[payload], self.control_conn
            push, gone = connection.push, beam_fn_api_pb2.InstructionResponse(error="The worker has gone.")

            def watched_push(request: Any) -> Any:
                if answer := push(request):
                    pool.expect(answer.is_done, partial(answer.set, gone))
                return answer

            connection.push = watched_push
            self.start_worker = partial(pool.start, self.control_address, self.worker_id)
            self.stop_worker = pool.stop

        def close(self) -> None:
            self.stop_worker()  # Otherwise Beam waits for the work in hand, even after a failure or Ctrl-C.
            super().close()

    WorkerHandler.register_environment(_URN, bytes)(Handler)
    return Environment


def run_worker(control_address: str, worker_id: str) -> None:
    """Works for the launcher until the job ends."""
    from apache_beam.runners.worker.sdk_worker import SdkHarness

    SdkHarness(control_address, worker_id=worker_id, state_cache_size=_SIDE_INPUT_CACHE).run()


@contextmanager
def loopback_workers() -> Iterator[str | None]:
    """Serves workers on threads of this process. Yields their address, or None if Beam lacks the parts."""
    try:
        import grpc
        from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc
        from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer

        workers = BeamFnExternalWorkerPoolServicer(state_cache_size=_SIDE_INPUT_CACHE)
    except (ImportError, TypeError):
        workers = None
    if workers is None:
        yield None
        return
    # Every TaskManager numbers its workers alike, so Beam would stop another's. They end by themselves.
    workers.StopWorker = lambda request, context: beam_fn_api_pb2.StopWorkerResponse()
    server = grpc.server(ThreadPoolExecutor())
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(workers, server)
    port = server.add_insecure_port("localhost:0")
    server.start()
    try:
        yield f"localhost:{port}"
    finally:
        server.stop(grace=None)
