"""The docs' example package, really installed."""

import json
import os
import shutil
import subprocess
import sys
from zipfile import ZipFile

import pytest

from tests.workspace import REPOSITORY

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


def test_the_docs_show_the_package_as_it_is():
    page = (REPOSITORY / "docs/plugins.md").read_text()
    assert (EXAMPLE / "boxwright_example.py").read_text() in page
