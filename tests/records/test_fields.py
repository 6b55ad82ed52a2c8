"""A new field takes two files, as CONTRIBUTING.md says. These tests add one to a copy of the source."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import boxwright
from boxwright.records.fields import CORNERS, DETAILS
from boxwright.schemas.objects import CheckedBox
from tests.records.samples import ALL_FORMATS
from tests.workspace import CAT, DOG, REPOSITORY, Workspace

SCORE = "    score: float = 1.0\n"
# A file, the first text after which the new line goes, and that line.
EDITS = [
    ("schemas/objects.py", "round it.\n    attributes: Mapping[str, Attribute] | None = None\n", SCORE),
    ("schemas/objects.py", "picture.\n    attributes: Mapping[str, Attribute] | None = None\n", SCORE),
    (
        "records/fields.py",
        "in_item=False, in_tensors=False),\n",
        '    Field("score", "float32", "image/object/score", optional=True),\n',
    ),
]
SCORES = {"both.jpg": [1, 0.25], "cat.jpg": [1]}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("field"))
    workspace.labelled("both", [CAT, DOG])
    workspace.labelled("cat", [CAT])
    return workspace


@pytest.fixture(scope="module")
def found(workspace):
    shutil.copytree(Path(boxwright.__file__).parent, package := workspace.root / "copy/boxwright")
    for name, before, line in EDITS:
        head, _, tail = (package / name).read_text("utf-8").partition(before)
        (package / name).write_text(head + before + line + tail, "utf-8")
    program, released = Path(__file__).with_name("with_a_new_field.py"), REPOSITORY / "tests/released/format_1/dataset"
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    return json.loads(subprocess.check_output([sys.executable, program, released], cwd=workspace.root, env=environment))


def test_the_table_has_every_attribute_of_a_box():
    shapes = {"mask", "keypoints", "corners", "attributes"}
    assert {"label", *(field.name for field in (*CORNERS, *DETAILS)), *shapes} == set(CheckedBox.__struct_fields__)


def test_every_reader_gives_the_new_field(found):
    assert found["items"] == dict.fromkeys(ALL_FORMATS, SCORES)
    assert found["tensors"] == {"tfrecord": SCORES, "hdf5": SCORES}
    assert found["lance"] == [False, "float32"]
    assert found["relabelled"] == ["both.jpg"]


def test_every_shard_has_it_and_the_manifest_says_so(found, workspace):
    shards = sorted(workspace.root.glob("scored/tfrecord/*.tfrecord"))
    assert [b"image/object/score" in shard.read_bytes() for shard in shards] == [True, True]
    formats = json.loads((workspace.root / "scored/manifest.json").read_text())["formats"]
    assert [details["optional_fields"] for details in formats.values()] == [["score"]] * len(ALL_FORMATS)


def test_a_released_dataset_opens_with_the_default(found):
    defaults = {"a.jpg": [1, 1], "b.png": [1], "d.jpg": [], "猫 c.jpg": [1]}
    assert list(found["released"].values()) == [defaults] * (len(ALL_FORMATS) - 1)


def test_a_dataset_that_does_not_use_it_keeps_its_bytes(found, workspace):
    workspace.build(
        {"annotations": "annotations", "images": "images"}, output={"formats": ALL_FORMATS, "num_shards": 2}
    )
    theirs, ours = (
        {name: data for name, data in workspace.snapshot(folder).items() if name.partition("/")[0] in ALL_FORMATS}
        for folder in ("plain", "out")
    )
    assert theirs == ours
    assert found["plain tensors"] == {}
