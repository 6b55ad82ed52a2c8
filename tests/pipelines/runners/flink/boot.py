"""Starts one Python worker as Beam's container does: fetch the staged packages, install them, run the harness.

It is run by a Python that has our dependencies but not boxwright, so only what a job stages can be imported.
"""

import argparse
import importlib.util
import os
import sys
import tempfile
import zipfile

import grpc
from apache_beam.portability.api import (
    beam_artifact_api_pb2,
    beam_artifact_api_pb2_grpc,
    beam_provision_api_pb2,
    beam_provision_api_pb2_grpc,
    beam_runner_api_pb2,
)
from apache_beam.runners.worker import sdk_worker_main
from google.protobuf.json_format import MessageToJson


def install_staged_wheels(info, worker):
    service = beam_artifact_api_pb2_grpc.ArtifactRetrievalServiceStub(grpc.insecure_channel(info.artifact_endpoint.url))
    target = tempfile.mkdtemp(prefix="packages-", dir=".")
    request = beam_artifact_api_pb2.ResolveArtifactsRequest(artifacts=info.dependencies)
    for artifact in service.ResolveArtifacts(request, metadata=worker).replacements:
        if beam_runner_api_pb2.ArtifactStagingToRolePayload.FromString(artifact.role_payload).staged_name.endswith(
            ".whl"
        ):
            with tempfile.TemporaryFile() as wheel:
                for chunk in service.GetArtifact(
                    beam_artifact_api_pb2.GetArtifactRequest(artifact=artifact), metadata=worker
                ):
                    wheel.write(chunk.data)
                zipfile.ZipFile(wheel).extractall(target)
    sys.path.insert(0, os.path.abspath(target))


def main():
    assert importlib.util.find_spec("boxwright") is None
    parser = argparse.ArgumentParser()
    parser.add_argument("--id")
    parser.add_argument("--provision_endpoint")
    arguments = parser.parse_known_args()[0]
    worker = [("worker_id", arguments.id)]
    service = beam_provision_api_pb2_grpc.ProvisionServiceStub(grpc.insecure_channel(arguments.provision_endpoint))
    info = service.GetProvisionInfo(beam_provision_api_pb2.GetProvisionInfoRequest(), metadata=worker).info
    install_staged_wheels(info, worker)
    os.environ.update(
        WORKER_ID=arguments.id,
        PIPELINE_OPTIONS=MessageToJson(info.pipeline_options),
        CONTROL_API_SERVICE_DESCRIPTOR=str(info.control_endpoint),
        LOGGING_API_SERVICE_DESCRIPTOR=str(info.logging_endpoint),
    )
    sdk_worker_main.main([])


if __name__ == "__main__":
    main()
