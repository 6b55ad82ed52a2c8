"""Plug-ins: the docs' example package, and a parser and a format that know shapes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from typing import ClassVar
from zipfile import ZipFile

import pytest

import boxwright
from boxwright.annotations.formats.voc import VocParser
from boxwright.annotations.registry import PARSERS
from boxwright.records.registry import FORMATS
from tests.workspace import REPOSITORY, VOC

EXAMPLE = REPOSITORY / "examples/plugin"
KINDS = ["masks", "keypoints", "rotation", "attributes"]
SHAPES = {"format": "shapes", "annotations": "a.shapes", "images": "images"}
BOX_LIST = {"format": "boxlist", "annotations": "a.boxes", "images": "images"}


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


def test_a_plug_in_keeps_a_name_that_boxwright_took_later(monkeypatch):
    monkeypatch.setitem(sys.modules, "own_parser", SimpleNamespace(OwnOptions=OwnOptions))
    monkeypatch.setitem(vars(PARSERS), "_plug_ins", dict.fromkeys(("via", "voc"), "own_parser:OwnOptions"))
    assert (PARSERS["via"], PARSERS["voc"]) == (OwnOptions, VocParser)


def test_the_docs_show_the_package_as_it_is():
    page = (REPOSITORY / "docs/plugins.md").read_text()
    assert (EXAMPLE / "boxwright_example.py").read_text() in page


class ShapesParser(boxwright.Parser):
    """Gives each image that a file names the same two objects, through public names alone."""

    suffixes = (".shapes",)

    def parse(self, path):
        shapes = {
            "masks": ("mask", boxwright.mask_from_bitmap([[1, 0, 0], [1, 1, 1]], (8, 4))),
            "keypoints": (
                "keypoints",
                boxwright.Keypoints((10, 5, 2, 20, 10, 1), boxwright.Skeleton(("nose", "tail"), ((0, 1),))),
            ),
            "rotation": ("corners", (10, 4, 40, 20, 38, 24, 8, 8)),
            "attributes": ("attributes", {"tame": True, "age": 3}),
        }
        cat = boxwright.Box("cat", 8, 4, 40, 24, **dict(shapes[kind] for kind in self.source.include))
        square = boxwright.Mask.from_polygons([[60, 10, 62, 10, 62, 12, 60, 12]])
        dog = boxwright.Box("dog", 60, 10, 70, 20, mask=square if "masks" in self.source.include else None)
        yield boxwright.HasShapes(tuple(shapes))
        for name in boxwright.storage.read(path).decode().split():
            yield boxwright.Annotation(name, (cat, dog))


class ShapesFormat(boxwright.RecordFormat):
    """Writes a line of JSON for each object."""

    @contextmanager
    def writer(self, folder, shard):
        with folder.create(f"{shard.stem}.jsonl", shard=shard) as file:

            def add(record):
                for box in record.boxes:
                    bitmap = box.mask and boxwright.mask_to_bitmap(box.mask, record.width, record.height)
                    line = {
                        "include": self.shapes.include,
                        "names": self.shapes.keypoint_names.get(box.label),
                        "edges": self.shapes.keypoint_edges.get(box.label),
                        "pixels": box.mask and [axis.tolist() for axis in bitmap.nonzero()],
                        "keypoints": box.keypoints and box.keypoints.values,
                        "corners": box.corners,
                        "attributes": box.attributes,
                    }
                    file.write(f"{json.dumps(line)}\n".encode())

            yield add


@pytest.fixture
def plugins(workspace, monkeypatch):
    """Registers the classes above and the example package's, and writes a source for each parser."""
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setitem(sys.modules, "own_shapes", SimpleNamespace(Parser=ShapesParser, Format=ShapesFormat))
    monkeypatch.setitem(PARSERS.built_in, "shapes", "own_shapes:Parser")
    monkeypatch.setitem(PARSERS.built_in, "boxlist", "boxwright_example:BoxListParser")
    monkeypatch.setitem(FORMATS.built_in, "lines", "own_shapes:Format")
    monkeypatch.setitem(FORMATS.built_in, "zip", "boxwright_example:ZipFormat")
    workspace.image("images/a.jpg")
    workspace.write("a.shapes", "a.jpg")
    workspace.write("a.boxes", "a.jpg 8,4,40,24,cat 60,10,70,20,dog")


def lines_written(workspace):
    (path,) = (workspace.out / "lines").glob("*.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.usefixtures("plugins")
def test_a_parser_gives_all_four_shapes_and_a_format_receives_them(workspace):
    workspace.build(SHAPES, objects={"include": KINDS}, output={"formats": ["lines"]})

    cat, dog = lines_written(workspace)
    assert cat == {
        "include": KINDS,
        "names": ["nose", "tail"],
        "edges": [[0, 1]],
        "pixels": [[4, 5, 5, 5], [8, 8, 9, 10]],  # Rows, then columns.
        "keypoints": [0.125, 0.125, 2, 0.25, 0.25, 1],
        "corners": pytest.approx([0.125, 0.1, 0.5, 0.5, 0.475, 0.6, 0.1, 0.2]),
        "attributes": {"age": 3, "tame": True},
    }
    assert (dog["pixels"], dog["keypoints"], dog["attributes"]) == ([[10, 10, 11, 11], [60, 61, 60, 61]], [0] * 6, {})
    assert workspace.codes() == []


@pytest.mark.usefixtures("plugins")
def test_the_summary_offers_the_shapes_that_a_parser_did_not_read(workspace):
    said = workspace.command("build", workspace.config(SHAPES, output={"formats": ["lines"]}))

    assert "--include masks,keypoints,rotation,attributes" in said
    assert [any(line.values()) for line in lines_written(workspace)] == [False, False]


@pytest.mark.usefixtures("plugins")
@pytest.mark.parametrize(("source", "include"), [(BOX_LIST, []), (BOX_LIST, KINDS[1:]), (SHAPES, KINDS)])
def test_plugins_that_know_only_boxes_work_whatever_is_included(workspace, source, include):
    workspace.build(source, objects={"include": include}, output={"formats": ["zip"]})

    with ZipFile(workspace.out / "zip/train-00000-of-00001.zip") as archive:
        cat, dog = json.loads(archive.read("1.json"))
    assert cat + dog == pytest.approx([1, 0.1, 0.1, 0.5, 0.6, 2, 0.75, 0.25, 0.875, 0.5])
    assert workspace.codes() == []


@pytest.mark.usefixtures("plugins")
def test_a_parser_that_knows_only_boxes_is_given_no_masks(workspace):
    workspace.image("images/b.jpg")
    workspace.write("a.shapes", "b.jpg")
    workspace.build(BOX_LIST, SHAPES, objects={"include": ["masks"]}, output={"formats": ["zip"]})

    assert [found for found in workspace.codes() if found[1] == "reject"] == [("mask-missing", "reject", "a.jpg")] * 2
