"""`boxwright audit` on a built dataset, and the files that it writes."""

import base64
import csv
import io
import json
import os
import re
from functools import partial

import numpy as np
import pytest
from lxml import html
from PIL import Image

import boxwright
from boxwright import storage
from boxwright.builder.audit import page as pages
from boxwright.dataset import reader
from boxwright.schemas.errors import ConfigError, DataError
from tests.audits import SIZE, scene
from tests.workspace import Workspace, encoded, voc_xml

NAMES = {"cat": "=猫<script>", "dog": "dog"}
ODD = "@3, é.jpg"  # Its cat is labelled as a dog.


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("audit"))
    for number in range(30):
        picture, boxes = scene(number)
        name = ODD if number == 3 else f"{number}.jpg"
        boxes = [("dog" if name == ODD else NAMES[label], *corners) for label, *corners in boxes]
        workspace.write(f"images/{name}", encoded(picture))
        workspace.write(f"annotations/{name[:-4]}.xml", voc_xml(name, boxes, SIZE))
    workspace.build(splits={"ratios": {"train": 0.5, "val": 0.5}}, output={"formats": ["tfrecord", "yolo"]})
    return workspace


def audit(workspace, dataset, *more):
    """Returns the lines of --json."""
    said = workspace.command("audit", dataset, "--json", *more)
    return [json.loads(line) for line in said.splitlines() if line.startswith("{")]


def test_the_command_prints_only_json_changes_nothing_and_imports_no_beam(built, workspace):
    before = built.snapshot()
    done = workspace.run(
        "audit", built.out, "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, encoding="utf-8"
    )
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(lines) == 60
    expected = {"filename": ODD, "box": 0, "class": "dog", "reason": "looks-like-other-class"}
    assert lines[0].items() >= (expected | {"suggested_class": NAMES["cat"]}).items()
    assert "among 60 boxes in 30 images" in done.stderr
    assert "apache_beam" not in done.stderr
    assert built.snapshot() == before
    first = workspace.snapshot("boxwright-audit")
    assert sorted(first) == ["audit.html", "suspects.csv"]
    assert audit(workspace, built.out) == lines
    assert workspace.snapshot("boxwright-audit") == first


def test_the_sheet_finds_the_box_and_holds_no_formula(built, workspace):
    workspace.command("audit", built.out, "-o", "review")
    data = (workspace.root / "review/suspects.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbfrank,")
    first, *others = csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert (first["filename"], first["box"], first["suggested_class"]) == (f"'{ODD}", "0", f"'{NAMES['cat']}")
    assert [float(first[corner]) for corner in ("xmin", "ymin", "xmax", "ymax")] == list(scene(3)[1][0][1:])
    assert len(others) == 19


def test_the_page_shows_real_crops_and_loads_nothing(built, workspace):
    workspace.command("audit", built.out, "-o", "review")
    text = (workspace.root / "review/audit.html").read_text("utf-8")
    page = html.fromstring(text)
    assert (page.xpath("//script | //@src"), re.findall(r"url\((?!data:)|https?:", text)) == ([], [])
    card = page.xpath("//article")[0]
    assert ODD in card.text_content()
    assert NAMES["cat"] in card.text_content()

    def centre(crop):
        data = re.search(rf"\.{crop.get('class').split()[1]}{{.*?base64,(.*?)\)", text)[1]
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))))
        return "RGB"[pixels[len(pixels) // 2, len(pixels) // 2].argmax()]

    # The red suspect, three blue dogs, and three red cats.
    assert "".join(map(centre, card.find_class("crop"))) == "RBBBRRR"
    assert card.xpath("span/i/@style") == ["left:16.7%;top:16.7%;width:66.7%;height:66.7%"]


def test_a_page_that_is_too_large_shows_fewer_suspects(built, workspace, monkeypatch):
    monkeypatch.setattr(pages, "_MAX_PAGE_BYTES", 80_000)
    workspace.command("audit", built.out, "-o", "review")
    data = (workspace.root / "review/audit.html").read_bytes()
    assert len(data) <= 80_000
    assert 0 < data.count(b"<article") < 20
    assert b"has all 20" in data


def test_predictions_for_the_exported_val_images(built, workspace):
    for path in (built.out / "yolo/labels/val").iterdir():
        workspace.write(f"run/labels/{path.name}", path.read_text("utf-8").replace("\n", " 0.9\n"))
    with (workspace.root / f"run/labels/{path.name}").open("a") as file:
        file.write("1 0.5 0.8 0.1 0.2 0.8\n")
    first = audit(workspace, built.out, "--predictions", "run")[0]
    expected = {"box": None, "class": "dog", "reason": "missing-box", "score": 0.9, "corners": [90, 70, 110, 90]}
    assert first.items() >= (expected | {"image_id": int(path.stem)}).items()
    said = workspace.command("audit", built.out, "--predictions", "run")
    assert "There are no predictions for train" in said
    assert "mAP on val is 1.000" in said
    assert "not-detected" not in said
    page = html.parse(workspace.root / "boxwright-audit/audit.html")
    assert page.xpath("//tr[last()]//text()") == ["Mean", "1.000", "1.000"]


def test_predictions_that_do_not_fit_leave_no_files(built, workspace):
    workspace.write("r.json", json.dumps([{"image_id": 99, "category_id": 1, "bbox": [1, 2, 30, 40], "score": 1}]))
    with pytest.raises(DataError, match="no image with the id or file name '99'"):
        workspace.command("audit", built.out, "--predictions", "r.json")
    with pytest.raises(ConfigError, match=r"lost\.json does not exist"):
        workspace.command("audit", built.out, "--predictions", "lost.json")
    assert not (workspace.root / "boxwright-audit").exists()


@pytest.mark.parametrize("below", ["", "/audit", "/../out/new"])
def test_it_does_not_write_into_the_dataset(built, workspace, below):
    with pytest.raises(ConfigError, match="inside the dataset"):
        workspace.command("audit", built.out, "-o", f"{built.out}{below}")


@pytest.mark.parametrize("name", ["mine", "mine/audit.html", "mine/suspects.csv", "mine/audit.html/inside"])
def test_a_file_of_the_user_is_never_replaced(built, workspace, name):
    path = workspace.write(name, "mine")
    with pytest.raises(ConfigError, match=r"is in the way|is a file"):
        workspace.command("audit", built.out, "-o", "mine")
    assert path.read_text("utf-8") == "mine"


def test_notes_in_the_sheet_are_kept(built, workspace):
    workspace.command("audit", built.out)
    with (workspace.root / "boxwright-audit/suspects.csv").open("a") as file:
        file.write("checked up to here")
    with pytest.raises(ConfigError, match="was changed after the last audit"):
        workspace.command("audit", built.out)


def test_compressed_shards_and_image_folders_give_the_same_audit(built, workspace, monkeypatch):
    config = json.loads((built.root / "build.yaml").read_text("utf-8"))
    config["sources"][0] |= {key: str(built.root / key) for key in ("annotations", "images")}
    boxwright.build(config | {"output": {"path": str(workspace.out), "compression": "gzip"}})
    workspace.command("audit", built.out, "-o", "plain")
    workspace.command("audit", "out", "-o", "gzip")
    monkeypatch.setattr(reader, "open", partial(reader.open, format="yolo"))
    workspace.command("audit", built.out, "-o", "yolo")
    assert workspace.snapshot("plain") == workspace.snapshot("gzip") == workspace.snapshot("yolo")


def test_an_object_store(built, workspace, s3_bucket):
    for name in ("manifest.json", *(f"tfrecord/{path.name}" for path in (built.out / "tfrecord").iterdir())):
        storage.write(f"{s3_bucket}/out/{name}", (built.out / name).read_bytes())
    assert audit(workspace, f"{s3_bucket}/out", "-o", f"{s3_bucket}/review") == audit(workspace, built.out)
    assert storage.read(f"{s3_bucket}/review/audit.html") == workspace.snapshot("boxwright-audit")["audit.html"]
