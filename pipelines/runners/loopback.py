"""Workers on threads of this process, for a Flink cluster on the same machine."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer

from boxwright.pipelines.runners.worker import SIDE_INPUT_CACHE


@contextmanager
def worker_pool() -> Iterator[str]:
    """The address for an EXTERNAL environment."""
    server = grpc.server(ThreadPoolExecutor())
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(
        _Pool(state_cache_size=SIDE_INPUT_CACHE), server
    )
    port = server.add_insecure_port("localhost:0")
    server.start()
    try:
        yield f"localhost:{port}"
    finally:
        server.stop(grace=None)


class _Pool(BeamFnExternalWorkerPoolServicer):
    def StopWorker(self, request: object, context: object) -> Any:  # noqa: N802
        """Every TaskManager numbers its workers alike, so Beam's pool stops another's. They end by themselves."""
        return beam_fn_api_pb2.StopWorkerResponse()
