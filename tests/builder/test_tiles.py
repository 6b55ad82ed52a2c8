"""Whole builds with tiles, and every tool on their output."""

import csv
import json
import pickle
import re

import jsonschema
import numpy as np
import pyarrow.parquet
import pytest
from PIL import Image, ImageDraw

import boxwright
from boxwright.builder.audit.scan import scan
from boxwright.dataset.verify import verify
from boxwright.imaging import cutting, pictures
from boxwright.pipelines.checks import prerender
from boxwright.pipelines.publishing import loading
from boxwright.records.formats import index, ofrecord
from boxwright.schemas.manifest import ImageCounts, SplitCounts
from boxwright.schemas.summary import Summary
from tests.records.samples import ALL_FORMATS
from tests.records.snippets import snippets
from tests.workspace import REPOSITORY, Workspace, encoded, picture, voc_xml, without_history

TILES = {"size": 100, "overlap": 0.25, "empty": 1}
CAR, BUS = ("car", 110, 10, 140, 30), ("bus", 180, 105, 240, 145)
# In a.jpg, tiles start at x = 0, 75, 150 and at y = 0, 50. small.jpg is one tile, and the sea of sea.jpg fits none.
BOXES = {
    ("a.jpg", (0, 0)): [],
    ("a.jpg", (75, 0)): [[35, 10, 65, 30]],
    ("a.jpg", (150, 0)): [],
    ("a.jpg", (0, 50)): [],
    ("a.jpg", (75, 50)): [],
    ("a.jpg", (150, 50)): [[30, 55, 90, 95]],
    ("small.jpg", (0, 0)): [[8, 4, 40, 24]],
}


def add(workspace, name, boxes, size=(250, 150)):
    painted = picture(name, size)
    for _, x0, y0, x1, y1 in boxes:
        ImageDraw.Draw(painted).rectangle((x0, y0, x1 - 1, y1 - 1), "white")
    workspace.write(f"images/{name}", encoded(painted, quality=95))
    workspace.write(f"annotations/{name}.xml", voc_xml(name, boxes, size))


def painted_box(item):
    return Image.fromarray(item.image[..., 1] > 200).getbbox()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("tiles"))
    add(workspace, "a.jpg", [CAR, BUS])
    add(workspace, "small.jpg", [("car", 8, 4, 40, 24)], (80, 40))
    add(workspace, "sea.jpg", [("sea", 0, 0, 250, 150)])
    config = workspace.config(tiles=TILES, output={"formats": ALL_FORMATS, "records_per_shard": 3})
    workspace.said = workspace.command("build", config)
    return workspace


@pytest.fixture
def decoded(monkeypatch):
    """The bytes of each image that is decoded to write or read tiles."""
    seen = []

    def noting(function):
        return lambda data, rendition: seen.append(data) or function(data, rendition)

    monkeypatch.setattr(prerender, "is_worthwhile", lambda config: False)  # As where the job runs elsewhere.
    monkeypatch.setattr(loading, "cutting", noting(cutting.cutting))
    monkeypatch.setattr(index, "Cutter", noting(cutting.Cutter))
    return seen


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_every_format_gives_the_tiles(built, format):
    items = list(boxwright.open(built.out, format=format))
    assert {(item.filename, item.tile): item.boxes.round(2).tolist() for item in items} == BOXES
    assert [item.source_id for item in items] == list(range(1, 8))
    for item in items:
        assert item.tile_size == (item.width, item.height) == ((100, 100) if item.filename == "a.jpg" else (80, 40))
        assert painted_box(item) == (tuple(BOXES[item.filename, item.tile][0]) if len(item.boxes) else None)
        assert item.filename == "a.jpg" or item.encoded == (built.root / "images/small.jpg").read_bytes()


def test_other_readers_find_the_origin(built):
    origins = sorted(origin for _, origin in BOXES)
    images = json.loads((built.out / "coco/annotations/instances_train.json").read_text())["images"]
    assert sorted((image["tile"]["x"], image["tile"]["y"]) for image in images) == origins
    table = pyarrow.parquet.read_table(built.out / "parquet/data").to_pylist()
    rows = [
        json.loads(line)
        for path in built.out.glob("yolo/.yolo-shards/train-*")
        for line in path.read_bytes().splitlines()
    ]
    for found in (table, rows):
        assert sorted((row["tile_x"], row["tile_y"]) for row in found) == origins


@pytest.mark.parametrize("format", ["tfrecord", "hdf5"])
def test_tensorflow_gets_the_origin(built, format):
    elements = boxwright.tf_dataset(built.out, format=format).as_numpy_iterator()
    assert {(each["filename"].decode(), tuple(each["tile"])): each["tile_size"][0] for each in elements} == {
        (name, origin): 100 if name == "a.jpg" else 80 for name, origin in BOXES
    }
    assert boxwright.lance_signature(["tile_x"])["tile_x"].dtype == "int64"


def test_records_and_images_are_counted_apart(built):
    manifest = json.loads((built.out / "manifest.json").read_text())
    jsonschema.validate(manifest, json.loads((REPOSITORY / "schemas/json/manifest.schema.json").read_text()))
    assert manifest["images"] == {"read": 3, "written": 2, "rejected": 0, "skipped": 1}
    assert (manifest["records"], manifest["splits"]["train"]["images"]) == (7, 7)
    assert (manifest["left_out"], manifest["findings"]) == ({"tiles.min_visible": 1}, {"box-fits-no-tile": 1})
    assert "Built 7 records from 3 images, 1 skipped" in built.said
    assert re.search(r"split +images +tiles +boxes +shards\s+train +2 +7 +3 +3", built.said)
    assert re.search(r"1 object fits no tile\. .* --set tiles.min_visible=0.26\n", built.said)


def test_a_share_of_leaks_is_one_of_images():
    splits = {"val": SplitCounts(400, 0, 0, 1)}
    summary = Summary(ImageCounts(10, 10, 0, 0), {}, splits, (), (), None, leaked={"val": 2}, tiled_images={"val": 10})
    assert "20% of val (2 of 10)" in summary.leak_warning


def test_the_report_shows_tiles(built):
    page = " ".join((built.out / "report.html").read_text("utf-8").split())
    assert "7 tiles from 2 images with 3 boxes" in page
    assert "7 of 7 records" in page
    assert "tile at 150,50 · 100 × 100 · 1 box" in page
    assert "stage absent" not in page


def test_show_and_convert(built):
    built.command("convert", "out/tfrecord", "converted", "--to=ofrecord")
    for path in ("out", "out/hdf5", "converted"):
        assert re.search(r"a\.jpg at 150,50 +100x100 +1 +bus", built.command("show", path))


def test_the_audit_names_the_tile(built):
    lines = [json.loads(line) for line in built.command("audit", "out", "--json").splitlines() if line.startswith("{")]
    expected = sorted((name, *origin) for (name, origin), boxes in BOXES.items() if boxes)
    assert sorted((line["filename"], *line["tile"]) for line in lines) == expected
    rows = csv.DictReader((built.root / "boxwright-audit/suspects.csv").read_text("utf-8-sig").splitlines())
    assert sorted((row["filename"], int(row["tile_x"]), int(row["tile_y"])) for row in rows) == expected
    assert "a.jpg at 150,50" in (built.root / "boxwright-audit/audit.html").read_text("utf-8")
    crops = scan(boxwright.open(built.out), 3, 1).crops
    assert len(set(crops.image.tolist())) == 2


def test_the_index_decodes_an_image_once_for_all_its_tiles(built, decoded):
    dataset = boxwright.open(built.out, format="index")
    assert [item.encoded for item in dataset] == [item.encoded for item in boxwright.open(built.out)]
    assert len(decoded) == 1
    assert pickle.loads(pickle.dumps(dataset))[3].encoded == dataset[3].encoded
    assert verify(str(built.out)).problems == []


def test_rebuilds_and_diff(workspace, decoded):
    add(workspace, "a.jpg", [CAR])
    add(workspace, "b.jpg", [BUS])
    config = workspace.config(tiles=TILES, output={"records_per_shard": 2})
    workspace.command("build", config, "-o", "before")
    assert len(decoded) == len(set(decoded)) == 2  # Though each lies in three shards.
    assert "Up to date: 12 records from 2 images" in workspace.command("build", config, "-o", "before")

    workspace.write("annotations/a.jpg.xml", voc_xml("a.jpg", [("car", 110, 10, 141, 30)], (250, 150)))
    workspace.build(tiles=TILES, output={"records_per_shard": 2})
    assert workspace.command("diff", "before", "out").splitlines() == [
        "relabelled  images: a.jpg at 75,0 (boxes: 1 -> 1)",
        "              moved         'car' [35, 10, 65, 30] -> 'car' [35, 10, 66, 30]",
        "Records: 1 relabelled, 11 unchanged.",
    ]
    assert "Reused 2 inspections and 10 written records" in workspace.command("build", config, "-o", "before")
    assert without_history(workspace.snapshot("before")) == without_history(workspace.snapshot())


def test_images_that_fill_the_memory_take_turns_also_after_a_failure(workspace, monkeypatch):
    monkeypatch.setattr(cutting, "_HELD_PIXELS", pictures.Budget(1))
    monkeypatch.setattr(pictures, "PIXEL_BUDGET", pictures.Budget(1))
    for name in ("a.png", "b.png", "c.png", "d.png"):
        workspace.image(f"images/{name}", (250, 150))
        workspace.write(f"annotations/{name}.xml", voc_xml(name, [CAR], (250, 150)))
    # OFRecord converts each PNG while its image is held.
    splits = {"ratios": {"train": 0.5, "val": 0.5}, "method": "stratified"}
    sections = {"tiles": TILES, "splits": splits, "output": {"formats": ["ofrecord"]}}

    def fail(record):
        raise boxwright.StorageError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(ofrecord, "_with_rgb_jpeg", fail)
        with pytest.raises(boxwright.StorageError, match="disk is full"):
            workspace.build(**sections)
    assert [split.images for split in workspace.build(**sections).splits.values()] == [12, 12]


def test_cocos_ids_do_not_serve_and_predictions_map_back(workspace, monkeypatch):
    add(workspace, "a.jpg", [CAR, BUS])
    coco = {
        "images": [{"id": 77, "file_name": "a.jpg", "width": 250, "height": 150}],
        "annotations": [
            {"id": x0, "image_id": 77, "category_id": 1, "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for _, x0, y0, x1, y1 in (CAR, BUS)
        ],
        "categories": [{"id": 1, "name": "thing"}],
    }
    workspace.write("coco.json", json.dumps(coco))
    workspace.build(
        {"annotations": "coco.json", "images": "images"}, tiles=TILES | {"empty": 0}, images={"max_side": 50}
    )
    assert [(item.source_id, item.width) for item in boxwright.open(workspace.out)] == [(1, 50), (2, 50)]
    assert workspace.findings() == []

    monkeypatch.chdir(workspace.root)
    ((snippet,),) = snippets("tiles.md").values()
    exec(snippet, names := {"predict": lambda item: np.array([painted_box(item)])})
    assert list(names["found"].values()) == [[pytest.approx(CAR[1:], abs=1), pytest.approx(BUS[1:], abs=1)]]


@pytest.mark.parametrize("tiles", [{"size": 8}, {"overlap": 1}, {"size": 64, "overlap": 0.9}, {"empty": 2}])
def test_absurd_settings_are_refused_before_any_work(workspace, tiles):
    add(workspace, "a.jpg", [CAR])
    with pytest.raises(boxwright.ConfigError, match=r"tiles\."):
        workspace.build(tiles=tiles)
    assert not workspace.out.exists()
