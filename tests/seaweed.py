"""SeaweedFS, a real S3 server, on loopback. Unlike moto, it checks signatures and checksums."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.stores import LOOPBACK, S3_KEYS, Gateway, new_bucket, s3_store
from tests.waiting import wait_for
from tests.workspace import CACHE


def find_weed():
    """Returns the program on PATH, or else installs conda-forge's into the cache folder, once."""
    if found := shutil.which("weed") or shutil.which(CACHE / "weed"):
        return found
    assert shutil.which("micromamba"), "These tests need SeaweedFS's `weed` on PATH, or micromamba to install it."
    install = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:  # Two test processes may get here at once.
        subprocess.run([*install, "--prefix", f"{scratch}/env", "seaweedfs"], check=True)
        os.replace(f"{scratch}/env/bin/weed", CACHE / "weed")
    return CACHE / "weed"


@contextmanager
def running_seaweed(folder):
    """Yields the port of the S3 interface."""
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    with ExitStack() as stack:  # All are open at once, so that they differ.
        ports = {name: stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for name in names}
    keys = {"accessKey": S3_KEYS["AWS_ACCESS_KEY_ID"], "secretKey": S3_KEYS["AWS_SECRET_ACCESS_KEY"]}
    user = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    settings = ports | {
        **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), LOOPBACK),
        "master.telemetry": "false",
        "master.raftHashicorp": "true",  # It elects itself sooner.
        "dir": ".",
        "volume.max": 1000,  # Each bucket takes several.
        "volume.minFreeSpace": "100MiB",
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [find_weed(), "server", *(f"-{name}={value}" for name, value in settings.items())]
    with (
        open(folder / "log", "wb") as log,
        subprocess.Popen(command, cwd=folder, env={"PATH": os.environ["PATH"]}, stdout=log, stderr=log) as server,
    ):

        def listens():
            assert server.poll() is None, (folder / "log").read_text()
            with suppress(OSError), socket.create_connection((LOOPBACK, ports["s3.port"])):
                return True

        try:
            wait_for(listens)
            yield ports["s3.port"]
        finally:
            server.kill()
            for name, port in ports.items():  # No setting moves these.
                Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def seaweed_server(tmp_path_factory):
    """A gateway to SeaweedFS, which is the S3 endpoint for the rest of the test file."""
    with running_seaweed(tmp_path_factory.mktemp("seaweed")) as port, s3_store(Gateway(port)) as gateway:
        yield gateway


@pytest.fixture
def seaweed_bucket(seaweed_server):
    yield new_bucket()
    seaweed_server.reset()
