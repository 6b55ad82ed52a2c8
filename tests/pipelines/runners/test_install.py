"""Boxwright installed into clean environments outside the checkout. These tests need a package index."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from boxwright import storage
from tests.pipelines.runners.dataflow import MockDataflow
from tests.sample import build_sample, contents, sample_config, upload_sample
from tests.stores import serving
from tests.workspace import REPOSITORY

LAYERS = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]["layers"]

pytestmark = pytest.mark.install

UV = Path(sys.executable).with_name("uv")
LOAD_FUNCTIONS = """
import sys
from apache_beam.internal import pickler
from apache_beam.portability.api import beam_runner_api_pb2 as api
from apache_beam.runners.pipeline_context import PipelineContext

graph = api.Pipeline.FromString(open(sys.argv[1], "rb").read()).components
for step in (transform.spec for transform in graph.transforms.values()):
    if step.urn == "beam:transform:pardo:v1":
        function = api.ParDoPayload.FromString(step.payload).do_fn
    elif step.urn == "beam:transform:combine_per_key:v1":
        function = api.CombinePayload.FromString(step.payload).combine_fn
    else:
        continue
    if "pickled" in function.urn:
        pickler.loads(function.payload)
for coder in graph.coders:
    PipelineContext(graph).coders.get_by_id(coder)
print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("boxwright.pipelines")), sep="\\n")
from boxwright.schemas import storage
assert storage.stat(sys.argv[2])
"""


def run(*command, cwd, status=0):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, timeout=1800)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def environment(folder, *requirements):
    """The bin/ of a new environment."""
    run(UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    run(UV, "pip", "install", "--python", "venv/bin/python", *requirements, cwd=folder)
    return folder / "venv" / "bin"


def package_files(wheel):
    return {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("boxwright/")}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree as it is now, so that changes not yet committed are tested too."""
    folder = tmp_path_factory.mktemp("clone")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY).stdout
    for name in names.split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    for command in (["init"], ["add", "."], ["commit", "--message=test"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def built(clone):
    run(UV, "build", "--python", sys.executable, cwd=clone)  # The wheel is built from the sdist.
    return {"wheel": next(clone.glob("dist/*.whl")), "sdist": next(clone.glob("dist/*.tar.gz"))}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return build_sample(tmp_path_factory.mktemp("out"))


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_it_builds_the_sample_among_the_users_own_modules(workspace, clone, built, expected, kind):
    programs = environment(workspace.root, built.get(kind, f"git+{clone.as_uri()}"))
    for name in ("schemas.py", "records.py", "annotations/__init__.py", "builder/__init__.py", "pipelines/x.py"):
        workspace.write(name, "raise SystemExit('The wrong module was imported.')")
    config = workspace.write("build.yaml", json.dumps(sample_config("out")))
    run(programs / "boxwright", "build", config, cwd=workspace.root)
    assert contents(str(workspace.out)) == expected
    assert (workspace.out / "report.html").is_file()
    workspace.write("build.yaml", json.dumps(sample_config("again", runner={"processes": True, "workers": 1})))
    run(programs / "python", "-m", "boxwright", "build", config, cwd=workspace.root)
    assert contents(str(workspace.root / "again")) == expected


def test_the_wheel_holds_every_file_of_the_package(clone, built):
    layers = run("git", "ls-files", *LAYERS, cwd=clone).stdout
    own = run("git", "ls-files", "boxwright", cwd=clone).stdout
    assert package_files(built["wheel"]) == {*own.split(), *(f"boxwright/{name}" for name in layers.split())}


def test_what_a_wheel_install_stages_for_dataflow_is_all_that_a_worker_needs(
    workspace, built, gcs_bucket, tmp_path_factory
):
    launcher, root = environment(workspace.root, f"boxwright[dataflow] @ {built['wheel']}"), upload_sample(gcs_bucket)
    with serving(MockDataflow("CANCELLED")) as dataflow:
        config = sample_config(f"{gcs_bucket}/out", root, runner=dataflow.runner(gcs_bucket))
        run(
            launcher / "boxwright",
            "build",
            workspace.write("build.yaml", json.dumps(config)),
            cwd=workspace.root,
            status=3,
        )
    worker = tmp_path_factory.mktemp("worker")
    for entry in storage.walk(f"{gcs_bucket}/temp"):
        (worker / storage.name(entry.path)).write_bytes(storage.read(entry.path))
    [wheel] = (worker / name for name in (worker / "extra_packages.txt").read_text().split())
    assert package_files(wheel) == package_files(built["wheel"])

    python = environment(worker, wheel) / "python"
    loaded = run(python, "-c", LOAD_FUNCTIONS, "pipeline.pb", f"{root}/csv/boxes.csv", cwd=worker).stdout.split()
    assert any("/transforms/" in path for path in loaded)
    assert all(path.startswith(str(worker)) for path in loaded)
