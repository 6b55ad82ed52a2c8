"""The docs' example package, really installed."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace
from typing import ClassVar
from zipfile import ZipFile

import pytest

import boxwright
from boxwright.annotations.formats.voc import VocParser
from boxwright.annotations.registry import PARSERS
from tests.workspace import REPOSITORY, VOC

EXAMPLE = REPOSITORY / "examples/plugin"


def test_an_installed_package_adds_a_parser_and_a_record_format(workspace):
    package, site = shutil.copytree(EXAMPLE, workspace.root / "package"), workspace.root / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", site, package], check=True)
    image = workspace.image("set/images/a.jpg")
    workspace.image("set/images/b.jpg")
    workspace.write("set/val.boxes", "a.jpg 8,4,40,24,cat\nb.jpg 8,4,cat\n")
    config = workspace.config({"annotations": "set"}, output={"formats": ["zip"]})

    workspace.run("build", config, env=os.environ | {"PYTHONPATH": str(site)})

    with ZipFile(workspace.out / "zip/train-00000-of-00001.zip") as archive:
        assert archive.read("1.jpeg") == image.read_bytes()
        assert json.loads(archive.read("1.json")) == [pytest.approx([1, 0.1, 0.1, 0.5, 0.6])]
    assert [(found["code"], found["image"], found["at"]) for found in workspace.findings()] == [
        ("box-unreadable", "b.jpg", 2)
    ]


class OwnOptions(VocParser):
    options: ClassVar = {"names": {"type": "string"}, "table": {"type": "string", "format": "path"}}


def test_only_an_option_that_is_declared_a_path_is_made_absolute(workspace, monkeypatch):
    monkeypatch.setitem(PARSERS.built_in, "own", "own_parser:OwnOptions")
    monkeypatch.setitem(sys.modules, "own_parser", SimpleNamespace(OwnOptions=OwnOptions))
    workspace.labelled("a")
    config = boxwright.load_config(workspace.config(VOC | {"format": "own", "options": {"names": "x", "table": "y"}}))
    assert config.sources[0].options == {"names": "x", "table": f"{workspace.root}/y"}


def test_the_docs_show_the_package_as_it_is():
    page = (REPOSITORY / "docs/plugins.md").read_text()
    assert (EXAMPLE / "boxwright_example.py").read_text() in page
