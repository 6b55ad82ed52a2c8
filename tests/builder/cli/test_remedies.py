"""Every `--set` that the product prints can be pasted, with or without a config, and beside any other."""

import json
import re
import shlex

import numpy as np
import pytest
from PIL import Image

from boxwright.builder.cli.commands import build
from boxwright.builder.cli.commands.options import Request, config_for
from boxwright.schemas.errors import BoxwrightError
from boxwright.schemas.findings import RULES
from boxwright.schemas.remedies import SETTING, for_source, setting, shortened
from tests.folders import CAT_LINE, NAMES, file_of, lay_out
from tests.workspace import CAT, DOG, LAYERS, REPOSITORY, encoded, picture, voc_xml

A = {"a.jpg": None}
TABLE = "image,class,xmin,ymin,xmax,ymax\n"
VIA = (
    "filename,region_shape_attributes,region_attributes\n"
    + 'a.jpg,"{""name"":""rect"",""x"":8,""y"":4,""width"":32,""height"":20}",'
)
YOLO = {**A, "classes.txt": NAMES}
DEEP = encoded(Image.fromarray(np.arange(3200, dtype=np.uint16).reshape(40, 80)), "PNG")


def coco(**entry):
    data = json.loads(file_of("coco", {"a.jpg": [CAT]}))
    return data | {"annotations": [data["annotations"][0] | entry]}


def voc(*boxes, **more):
    return {**A, "a.xml": voc_xml("a.jpg", boxes, **more)}


# The files, the arguments, a part of the setting that fits the case, and the boxes that it must give.
CASES = {
    "policy": (voc(("cat", 40, 4, 8, 24)), "", "swap", [CAT]),
    "budget": (voc(CAT) | {"b.xml": voc_xml("b.jpg", [DOG])}, "", "max_rejected", [CAT]),
    "fail": (voc(CAT, CAT), "--set validation.policy.box-duplicate=fail", "drop_box", [CAT]),
    "size": (voc(("cat", 16, 8, 80, 48), size=(160, 80)), "", "rescale", [CAT]),
    "similar classes": (voc(CAT, ("Cat", *DOG[1:])), "", "rename", [CAT, ("cat", *DOG[1:])]),
    "two kinds": (voc(DOG) | {"a.csv": TABLE + "a.jpg,cat,8,4,40,24"}, "", "format=csv", [CAT]),
    "two versions": ({**A, "1.json": coco(bbox=[9, 4, 32, 20]), "2.json": coco()}, "", "0.skip", [CAT]),
    "stale name": ({**A, "b.jpg": None, "a.xml": voc_xml("b.jpg", [CAT])}, "", "stem", [CAT]),
    "encoding": ({**A, "a.csv": f"{TABLE}a.jpg,é,8,4,40,24".encode("cp1252")}, "", "cp1252", [("é", *CAT[1:])]),
    "decimal": ({**A, "a.csv": "a.jpg;8,000;4;40;24;cat"}, "", '=","', [CAT]),
    "fractions": ({**A, "a.csv": TABLE + "a.jpg,cat,0.1,0.1,0.5,0.6"}, "", "normalized", [CAT]),
    "no class": ({**A, "a.csv": "image,x1,y1,x2,y2,pet\na.jpg,8,4,40,24,cat"}, "", "columns.class", [CAT]),
    "one class": ({**A, "a.csv": "image,x1,y1,x2,y2\na.jpg,8,4,40,24"}, "", "label", [("object", *CAT[1:])]),
    "own headers": ({**A, "a.csv": "p,q,r,s,foto,was\n8,4,40,24,a.jpg,cat"}, "", "columns", [CAT]),
    "own name for the image": ({**A, "a.csv": "patient,x,y,w,h,class\na,8,4,32,20,cat"}, "", "filename", [CAT]),
    "masks": (
        {"images/a.jpg": None, "masks/a.png": None, "ann/a.xml": voc_xml("a.png", [CAT])},
        "",
        "set/images",
        [CAT],
    ),
    "from one": ({**YOLO, "a.txt": f"1{CAT_LINE[1:]}2 0.65 0.65 0.5 0.5"}, "", "{1: cat", [CAT, DOG]),
    "no header": ({**A, "a.csv": "a.jpg,cat,8,24,32,40"}, "", "xmax: 3", [("cat", 8, 32, 24, 40)]),
    "regions": ({**A, "a.csv": VIA + '"{""my pet"":""cat"",""age"":""2""}"'}, "", "my pet", [CAT]),
    "corners": ({**A, "a.json": coco(bbox=[8, 4, 40, 24], area=640)}, "", "xyxy", [CAT]),
    "crowds": ({**A, "a.json": coco(iscrowd=1, attributes={"occluded": False})}, "", "crowd", [CAT]),
    "pixels": ({**YOLO, "a.txt": "0 8 4 32 20"}, "", "=xywh", [CAT]),
    "keypoints": ({**YOLO, "a.txt": CAT_LINE.strip() + " 0.3 0.3"}, "", "shape=box", [CAT]),
    "no names": ({**A, "a.txt": CAT_LINE}, "", "names", [("0", *CAT[1:])]),
    "two lists": ({**YOLO, "a.txt": CAT_LINE, "it's my.names": "owl"}, "", "my.names", [("owl", *CAT[1:])]),
    "blank line": ({**A, "a.txt": f"1{CAT_LINE[1:]}", "classes.txt": "\ncat\ndog"}, "", "{1: cat", [CAT]),
    "no val": (voc(CAT), "--to yolo", "ratios", [CAT]),
    "shrunk": (voc(CAT), "--set images.max_side=40", "max_side", [CAT]),
    "deep": ({"a.png": DEEP, "a.xml": voc_xml("a.png", [CAT])}, "", "range", [CAT]),
    "flat": ({"a.png": DEEP, "a.xml": voc_xml("a.png", [CAT])}, "--set images.range=[5000,6000]", "auto", [CAT]),
    "turned": (
        voc(CAT) | {"a.jpg": encoded(picture(1), exif=b"Exif\0\0II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\3\0\0\0")},
        "",
        "upright",
        [CAT],
    ),
    "both kinds of shard": (
        voc(CAT),
        "--set output.num_shards=1 --set output.records_per_shard=1",
        "num_shards",
        [CAT],
    ),
    "keep and ignore": (voc(CAT, DOG), "--set labels.keep=cat --set labels.ignore=cat", "ignore", [CAT]),
}


def said_by(workspace, *arguments, out="out"):
    """Returns everything that a build prints, whether or not it passes."""
    try:
        return workspace.command("build", *arguments, "-o", out, status=None)
    except BoxwrightError as error:
        return str(error)


def loads(workspace, target, arguments):
    """Returns the config that `boxwright build` would run."""
    options = build.command.make_context("build", [str(workspace.root / target), "-o", "out", *arguments]).params
    return config_for(Request(**options))


def build_once(workspace, builds, target, arguments):
    """Returns what a build printed, and its folder. Command lines that give the same config share one build."""
    try:
        config = repr(loads(workspace, target, arguments))
    except BoxwrightError as error:
        return str(error), None
    if config not in builds:
        out = f"out{len(builds)}"
        builds[config] = said_by(workspace, target, *arguments, out=out), out
    return builds[config]


@pytest.mark.parametrize("name", CASES)
def test_each_remedy_is_accepted_and_the_one_that_fits_works(workspace, name):
    files, arguments, part, boxes = CASES[name]
    lay_out(workspace, files)
    sources = [f"set/{n}.json" for n in "12"] if name == "two versions" else ["set"]
    workspace.write("build.yaml", json.dumps({"sources": [{"annotations": path} for path in sources]}))
    builds = {}
    for target in ("build.yaml", "set"):
        said, _ = build_once(workspace, builds, target, arguments.split())
        offered = [shlex.split(match[0]) for match in SETTING.finditer(said)]
        for remedy in offered:
            assert remedy[1][-1] not in ".,;`" or remedy[1].endswith("=.")
            loads(workspace, target, [*arguments.split(), *remedy])
        fitting = next(remedy for remedy in offered if part in remedy[1])
        _, out = build_once(workspace, builds, target, [*arguments.split(), *fitting])
        assert list(workspace.boxes(out).values()) == [boxes]


def test_every_rules_remedy_is_accepted_beside_all_the_others(workspace):
    lay_out(workspace, voc(CAT))
    remedies = [
        word for rule in RULES.values() for found in SETTING.findall(rule.remedy) for word in shlex.split(found)
    ]
    policy = loads(workspace, "set", remedies).validation.policy
    assert {code for code, rule in RULES.items() if f"policy.{code}=" in rule.remedy} == policy.keys()


def test_every_setting_that_the_source_spells_out_is_accepted(workspace):
    lay_out(workspace, voc(CAT))
    source = "".join(path.read_text("utf-8") for layer in LAYERS for path in (REPOSITORY / layer).rglob("*.py"))
    spelt_out = set(re.findall(r"--set ([a-z][\w.-]+=[\w.]+)[ \"]", source))
    assert len(spelt_out) > 20
    for each in spelt_out:
        loads(workspace, "set", ["--set", each])


def test_a_remedy_changes_only_its_own_source(workspace):
    tables = {"1.csv": f"{TABLE}a.jpg,é,8,4,40,24".encode(), "2.csv": f"{TABLE}b.jpg,é,8,4,40,24".encode("cp1252")}
    lay_out(workspace, {**A, "b.jpg": None, **tables})
    remedy = SETTING.search(said_by(workspace, "set"))[0]
    assert remedy == "--set sources.1.options.encoding=cp1252"
    assert workspace.command("build", "set", "-o", "out", *remedy.split())
    assert workspace.boxes() == {name: [("é", *CAT[1:])] for name in ("a.jpg", "b.jpg")}


def test_a_remedy_for_an_entry_with_several_files_says_how_far_it_reaches(workspace):
    lay_out(workspace, {**A, "1.json": coco(), "2.json": coco(bbox=[8, 4, 40, 24], area=640)})
    workspace.config({"annotations": "set"})
    assert "reaches the source's other files too" in said_by(workspace, "build.yaml")


@pytest.mark.parametrize("value", ["plain", "it's", "$(rm x) `y` !z", "a: b, #c", "null", "猫\n", "", "[1]"])
def test_users_text_in_a_remedy_stays_text(workspace, value):
    lay_out(workspace, voc(CAT))
    message = for_source(f"Use {setting('sources.name', f'{value}x')} here.", "sources.0")
    words = shlex.split(SETTING.search(message)[0])
    assert loads(workspace, "set", words).sources[0].name == f"{value}x"


def test_a_long_message_keeps_its_settings():
    assert shortened("x" * 20 + " Use --set a=b", 10) == "xxxxxxxxxx… --set a=b"
