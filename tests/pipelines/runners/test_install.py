"""Boxwright installed into clean environments outside the checkout. These tests need a package index."""

import json
import zipfile
from importlib import metadata

import openpyxl
import pillow_heif
import pytest
from packaging.requirements import Requirement
from packaging.version import Version

import boxwright
from boxwright import storage
from tests.installing import install, install_oldest, make_packages, run, site_packages
from tests.pipelines.runners.dataflow import MockDataflow
from tests.sample import build_sample, contents, sample_config, shapes_config, upload_sample
from tests.stores import serving
from tests.workspace import CAT, LAYERS, picture

pytestmark = [pytest.mark.install, pytest.mark.posix]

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
import h5py, lance, pillow_heif, pyarrow.parquet, shapely, simplejpeg
from boxwright import storage
assert storage.stat(sys.argv[2])
"""


def package_files(wheel):
    return {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("boxwright/")}


def installed_files(programs):
    """Returns the bytes of each installed file, except those in which the installer notes where and when it worked."""
    site, notes = site_packages(programs), ("RECORD", "direct_url.json", "uv_build.json", "uv_cache.json")
    files = (path for path in site.rglob("*") if path.is_file() and path.name not in notes)
    return {path.relative_to(site).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return tmp_path_factory.mktemp("clone")


@pytest.fixture(scope="module")
def packages(clone):
    return make_packages(clone)


def test_the_wheel_holds_every_file_of_the_package(clone, packages):
    layers = run("git", "ls-files", *LAYERS, cwd=clone).stdout
    own = run("git", "ls-files", "boxwright", cwd=clone).stdout
    assert package_files(packages["wheel"]) == {*own.split(), *(f"boxwright/{name}" for name in layers.split())}


def test_a_wheel_an_sdist_and_git_install_the_same_files(packages, tmp_path_factory):
    """So what the wheel is shown to do, here and on Flink, the other two do as well."""
    installed = {
        kind: installed_files(install(tmp_path_factory.mktemp(kind), "--no-deps", package))
        for kind, package in packages.items()
    }
    assert installed["wheel"].keys() > package_files(packages["wheel"])  # The metadata is compared too.
    assert installed["sdist"] == installed["wheel"]
    assert installed["git"] == installed["wheel"]


def test_the_wheel_builds_the_sample_among_the_users_own_modules(workspace, packages):
    programs, expected = install(workspace.root, packages["wheel"]), build_sample(workspace.root / "expected")
    for name in (*(f"{layer}.py" for layer in LAYERS), "annotations/__init__.py", "builder/__init__.py"):
        workspace.write(name, "raise SystemExit('The wrong module was imported.')")
    config = workspace.write("build.yaml", json.dumps(sample_config("out")))
    run(programs / "boxwright", "build", config, cwd=workspace.root)
    assert contents(str(workspace.out)) == expected
    assert (workspace.out / "report.html").is_file()
    workspace.write("build.yaml", json.dumps(sample_config("again", runner={"processes": True, "workers": 1})))
    run(programs / "python", "-m", "boxwright", "build", config, cwd=workspace.root)
    assert contents(str(workspace.root / "again")) == expected


@pytest.fixture(scope="module")
def oldest(tmp_path_factory, clone, packages):
    return install_oldest(tmp_path_factory.mktemp("oldest"), clone, packages["wheel"], "all")


def test_every_lower_bound_can_be_installed(oldest):
    installed = {
        each.name.lower().replace("_", "-"): each for each in metadata.distributions(path=[str(site_packages(oldest))])
    }
    requirements = [Requirement(line) for line in installed["boxwright"].requires]
    bounds = {
        each.name: Version(part.version) for each in requirements for part in each.specifier if part.operator == ">="
    }
    assert {"pillow", "google-cloud-storage"} <= bounds.keys()
    found = {name: Version(installed[name].version) for name in bounds}
    assert {name: found[name].release[: len(bound.release)] for name, bound in bounds.items()} == {
        name: bound.release for name, bound in bounds.items()
    }


def test_the_oldest_libraries_build_every_format_from_gcs_to_s3(workspace, oldest, gcs_bucket, s3_bucket):
    config = shapes_config(out := f"{s3_bucket}/out", workspace.root / "shapes.json") | {"tiles": {"size": 420}}
    config["sources"] += sample_config(out, upload_sample(gcs_bucket))["sources"]
    config["validation"] = {"max_rejected": 1}
    for command in (["build", workspace.write("build.yaml", json.dumps(config))], ["verify", out], ["audit", out]):
        run(oldest / "boxwright", *command, cwd=workspace.root)
    expected = boxwright.build(config | {"output": config["output"] | {"path": str(workspace.out)}})
    assert len(boxwright.open(out)) == expected.records
    built = json.loads(storage.read(f"{out}/manifest.json"))
    assert (built["findings"], built["formats"].keys()) == (expected.findings, expected.formats.keys())


def test_the_oldest_libraries_read_a_workbook_and_a_heic(workspace, oldest):
    pillow_heif.from_pillow(picture("a")).save(workspace.write("set/a.heic", b""))
    book = openpyxl.Workbook()
    for row in (["filename", "class", "xmin", "ymin", "xmax", "ymax"], ["a.heic", *CAT]):
        book.active.append(row)
    book.save(workspace.root / "set/boxes.xlsx")
    run(oldest / "boxwright", "build", "set", "-o", "out", cwd=workspace.root)
    assert workspace.boxes() == {"a.heic": [CAT]}


def test_what_the_oldest_install_stages_for_dataflow_is_all_that_a_worker_with_new_libraries_needs(
    workspace, clone, packages, gcs_bucket, tmp_path_factory
):
    launcher = install_oldest(workspace.root, clone, packages["wheel"], "all", "dataflow")
    root = upload_sample(gcs_bucket)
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
    assert package_files(wheel) == package_files(packages["wheel"])

    beam = run(launcher / "python", "-c", "from importlib.metadata import *; print(version('apache-beam'))", cwd=worker)
    python = install(worker, f"apache-beam=={beam.stdout.strip()}", wheel) / "python"  # As in Beam's image.
    loaded = run(python, "-c", LOAD_FUNCTIONS, "pipeline.pb", f"{root}/csv/boxes.csv", cwd=worker).stdout.split()
    assert any("/transforms/" in path for path in loaded)
    assert all(path.startswith(str(worker)) for path in loaded)
