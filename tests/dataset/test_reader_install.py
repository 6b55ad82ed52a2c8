"""The docs' way to install only what reading needs, in a clean environment. It needs a package index."""

import json
import re
import shlex

import pytest
from uv import find_uv_bin

from tests.installing import install, make_packages, run
from tests.records import shape_samples
from tests.workspace import REPOSITORY

pytestmark = [pytest.mark.install, pytest.mark.posix]

PAGE = (REPOSITORY / "docs/reading.md").read_text("utf-8")
SECTION = PAGE.partition("## Installing only the reader\n")[2].partition("\n## ")[0]
READ = """
import importlib.util, json, sys, boxwright

assert not any(map(importlib.util.find_spec, ["apache_beam", "scipy", "shapely", "lxml", "jsonschema", "click"]))
for format in sys.argv[1:]:
    train = boxwright.open("out", "train", format)
    (item, _), = boxwright.Loader(train, batch_size=2)
    print(json.dumps([item.image.shape, train[0].boxes.round().tolist(), item.masks.sum((1, 2)).tolist()]))
"""
EXPECTED = [[40, 80, 3], [[10, 5, 40, 30], [20, 0, 80, 40]], [750, 1600]]


def test_every_format_is_read_with_the_packages_that_the_docs_name(tmp_path, tmp_path_factory):
    ours, libraries = (shlex.split(line) for line in re.findall(r"^pip install (.*)", SECTION, re.MULTILINE))
    assert ours == ["--no-deps", "."]
    python = install(tmp_path, "--no-deps", make_packages(tmp_path_factory.mktemp("clone"))["wheel"]) / "python"
    shape_samples.write(tmp_path)
    further = dict(re.findall(r"^\| `(\w+)` \| `(\S+)` \|", SECTION, re.MULTILINE))
    steps = [(libraries, [name for name in shape_samples.ALL_FORMATS if name not in further])]
    steps += [([requirement], [name]) for name, requirement in further.items()]
    for requirements, formats in steps:
        run(find_uv_bin(), "pip", "install", "--python", python, *requirements, cwd=tmp_path)
        lines = run(python, "-c", READ, *formats, cwd=tmp_path).stdout.splitlines()
        assert list(map(json.loads, lines)) == [EXPECTED] * len(formats)
    setup = (REPOSITORY / "setup.py").read_text("utf-8")
    assert [each for each in (*libraries, *further.values()) if f'"{each}"' not in setup] == []
