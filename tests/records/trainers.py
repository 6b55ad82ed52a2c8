"""Runs a script in a trainer's own environment, which `make test-trainers` sets up. It cannot reach the network."""

import json
import os
import re
import subprocess

from tests.workspace import REPOSITORY

_NO_NETWORK = """
import os, sys

def refuse_the_network(event, arguments):
    # A DataLoader's workers talk through sockets that have a path for their address.
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        os.write(2, f"{event} {arguments}".encode())
        os._exit(1)  # A trainer would catch an exception.

sys.addaudithook(refuse_the_network)
"""
ULTRALYTICS_OFFLINE = """
import matplotlib, shutil
from ultralytics import settings, utils

settings.update(sync=False, runs_dir=os.path.abspath("runs"))  # Else they go to the top of the repository.
for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # Even offline, it would download these.
    shutil.copy(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", utils.USER_CONFIG_DIR / font)
"""
_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "NO_GCE_CHECK": "true",
    "OMP_NUM_THREADS": "1",  # On a busy machine, PyTorch's threads mostly wait for each other.
    "YOLO_AUTOINSTALL": "0",
    "YOLO_OFFLINE": "1",
}
_JSON_LIST = re.compile(r"\[(?!\d{4}-).*\]")  # RF-DETR's log lines start with a date in brackets.
_HOMES = "HF_HOME", "RF_HOME", "TORCH_HOME", "YOLO_CONFIG_DIR"


def run(environment, script, folder, *arguments):
    """Returns the JSON lists that the script prints. OneFlow's failures are aborts, not exceptions."""
    root = REPOSITORY / ".cache" / environment
    # In the script itself, the hook would keep its objects alive, and OneFlow would crash on leaving.
    (folder / "no_network.py").write_text(_NO_NETWORK)
    (folder / "script.py").write_text(f"import json, os, sys, no_network\n{script}")
    libraries = os.pathsep.join(map(str, root.glob("lib/*/site-packages/nvidia/*/lib")))
    # Ultralytics acts differently if it sees pytest's variables.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    done = subprocess.run(
        [root / "bin/python", "script.py", *arguments],
        cwd=folder,
        env=inherited | _SETTINGS | dict.fromkeys(_HOMES, str(folder)) | {"LD_LIBRARY_PATH": libraries},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines() if _JSON_LIST.fullmatch(line)]
