"""The options of the coco, yolo and webdataset formats, in whole builds."""

import hashlib
import json
import re
import shutil

import pytest
from pycocotools.coco import COCO

import boxwright
from boxwright import storage
from boxwright.dataset.verify import verify
from boxwright.pipelines.publishing import destination, ownership
from boxwright.records.locate import read_alone
from boxwright.records.registry import FORMATS
from tests.records.samples import CAT, CROWD, record, write_dataset
from tests.workspace import Workspace

ORIGINAL = {"yolo": {"file_names": "original"}, "coco": {"file_names": "original", "layout": "roboflow"}}
OUTPUT = {"formats": ["tfrecord", "yolo", "coco"], "options": ORIGINAL, "num_shards": 2}
TRAIN = "day/a.jpg", "night/a.jpg", "a.png", "IMG_2.JPG", "classes.jpg", "train.jpg", "猫 [1].2.jpg", "tail.jpg"
BY, CC0 = {"id": 1, "name": "BY", "url": "by.example"}, {"id": 4, "name": "CC0", "url": ""}


def coco_source(workspace, name, files, split="train", categories=({"id": 5, "name": "cat"},), image=(), **keys):
    """Each image has one box of the first category, as wide as its place in the list plus 10."""
    for file in files:
        workspace.image(f"{name}/{file}")
    images = [{"id": file, "file_name": file, "width": 80, "height": 40, **dict(image)} for file in files]
    boxes = [
        {"image_id": file, "category_id": categories[0]["id"], "bbox": [8, 4, 10 + place, 20]}
        for place, file in enumerate(files)
    ]
    workspace.write(
        f"{name}.json", json.dumps({"images": images, "annotations": boxes, "categories": categories, **keys})
    )
    return {"format": "coco", "annotations": f"{name}.json", "images": name, "split": split, "name": name}


def widths(folder, format=None):
    """Returns the width of each picture's box, by the picture's digest."""
    items = boxwright.open(folder, format=format)
    return {hashlib.sha256(item.encoded).digest(): round(item.boxes[0, 2] - item.boxes[0, 0]) for item in items}


def without_suffixes(paths):
    return sorted(re.sub("-[0-9a-f]{8}", "-#", path.name) for path in paths)


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """No test may change its `out`."""
    workspace = Workspace(tmp_path_factory.mktemp("named"))
    categories = [{"id": 5, "name": "cat", "supercategory": "animal"}]
    train = coco_source(workspace, "farm", TRAIN, categories=categories, image={"license": 4}, licenses=[BY, CC0])
    workspace.sources = train, coco_source(workspace, "zoo", ["a.jpg"], "val")
    workspace.write("farm/tail.jpg", (workspace.root / "farm/tail.jpg").read_bytes() + b"a camera's notes")
    workspace.summary = workspace.command("build", workspace.config(*workspace.sources, output=OUTPUT))
    return workspace


def test_files_keep_their_names_and_their_own_boxes(named):
    expected = ["IMG_2.JPG", "a-#.jpg", "a-#.jpg", "a-#.png", "classes.jpg", "tail.jpg", "train.jpg", "猫 [1].2.jpg"]
    assert without_suffixes(named.out.glob("yolo/images/train/*")) == expected
    assert without_suffixes(named.out.glob("coco/valid/*")) == ["_annotations.coco.json", "a.jpg"]
    assert "3 exported images share a name" in named.summary
    truth = COCO(named.out / "coco/train/_annotations.coco.json")
    for image in truth.dataset["images"]:
        name, width = image["file_name"], 10 + TRAIN.index(image["original"])
        assert (named.out / "coco/train" / name).read_bytes() == (named.root / "farm" / image["original"]).read_bytes()
        assert [box["bbox"] for box in truth.imgToAnns[image["id"]]] == [[8, 4, width, 20]]
        line = (named.out / "yolo/labels/train" / name).with_suffix(".txt").read_text()
        assert float(line.split()[3]) == pytest.approx(width / 80)


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_our_readers_and_commands_find_them(named, tmp_path, format):
    assert verify(str(named.out)).problems == []
    assert widths(named.out, format) == widths(named.out, "tfrecord")
    alone = shutil.copytree(named.out / format, tmp_path / "alone")
    assert sorted(each.filename for each in read_alone(str(alone))) == sorted([*TRAIN, "a.jpg"])
    assert "a.jpg" in named.command("show", f"out/{format}", "--split", "val")


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_an_export_is_a_source(named, workspace, format):
    workspace.command(
        "build", named.out, "-o", "again", "--to", "coco,index", "--set", f"sources.options.format={format}"
    )
    assert widths(workspace.root / "again", "index") == widths(named.out)
    assert workspace.command("diff", named.out, "again") == "Images: 9 unchanged.\n"
    shutil.copytree(named.out / format, workspace.root / "alone", ignore=shutil.ignore_patterns(".*"))
    workspace.command("build", "alone", "-o", "plain")
    assert sorted(widths(workspace.root / "plain").values()) == sorted(widths(named.out).values())
    assert {item.split for item in workspace.items("plain").values()} == {"train", "val"}


def test_a_built_source_passes_on_its_licences_and_supercategories(named, workspace):
    workspace.command("build", named.out, "-o", "out", "--to", "coco", "--set", "sources.options.format=coco")
    written = json.loads((workspace.out / "coco/annotations/instances_train.json").read_bytes())
    assert (written["licenses"], written["categories"][0]["supercategory"]) == ([BY, CC0], "animal")
    assert {image["license"] for image in written["images"]} == {4}


def test_a_jpeg_for_ultralytics_ends_with_the_end_marker(named):
    original = (named.root / "farm/tail.jpg").read_bytes()
    assert (named.out / "yolo/images/train/tail.jpg").read_bytes() == original + b"\xff\xd9"
    assert (named.out / "yolo/images/train/IMG_2.JPG").read_bytes() == (named.root / "farm/IMG_2.JPG").read_bytes()


def test_the_audit_knows_predictions_by_the_exported_names(named, workspace):
    for path in named.out.glob("yolo/labels/train/a-*"):
        workspace.write(f"predicted/{path.name}", f"{path.read_text().strip()} 0.9\n0 0.8 0.5 0.2 0.5 0.9\n")
    lines = workspace.command("audit", named.out, "--predictions", "predicted", "--json").splitlines()
    suspects = [json.loads(line) for line in lines if line.startswith("{")]
    assert sorted(each["filename"] for each in suspects if each["reason"] == "missing-box") == sorted(TRAIN[:3])


def test_a_row_cannot_point_outside_the_export(named, tmp_path):
    alone = shutil.copytree(named.out / "yolo", tmp_path / "alone")
    (rows,) = alone.glob(".yolo-shards/val-*")
    rows.write_bytes(rows.read_bytes().replace(b"images/val/a.jpg", b"../a.jpg"))
    with pytest.raises(boxwright.DataError, match="is damaged"):
        list(read_alone(str(alone)))


@pytest.mark.parametrize("stem", ["train-2-00003", "train-2-00003-of-00004"])
def test_a_shard_knows_its_split_with_and_without_the_number_of_shards(tmp_path, stem):
    write_dataset(tmp_path, {"train-2": [[record(tmp_path, 1, "a.jpg")]]}, ["yolo"])
    (rows,) = tmp_path.glob("yolo/.yolo-shards/*")
    assert FORMATS["yolo"]({}, {}).reader(str(rows.rename(rows.with_stem(stem)))).read(0).boxes == (CAT,)


def test_a_new_clash_renames_an_image_of_a_cached_shard_and_spares_a_users_file(workspace):
    output = {"formats": ["yolo"], "options": ORIGINAL, "records_per_shard": 1}
    workspace.build(coco_source(workspace, "farm", ["day/a.jpg"]), output=output)
    workspace.write("out/yolo/images/train/mine.jpg", "mine")
    workspace.build(coco_source(workspace, "farm", ["day/a.jpg", "night/a.jpg"]), output=output)
    assert without_suffixes(workspace.out.glob("yolo/images/train/*")) == ["a-#.jpg", "a-#.jpg", "mine.jpg"]
    with pytest.raises(boxwright.ConfigError, match=r"mine\.jpg is in the way"):
        workspace.build(coco_source(workspace, "farm", ["mine.jpg"]), output=output)


def test_tiles_are_named_by_their_origin(workspace):
    source = coco_source(workspace, "farm", ["a.jpg"])
    workspace.build(source, tiles={"size": 40, "overlap": 0, "empty": 1}, output=OUTPUT)
    assert without_suffixes(workspace.out.glob("yolo/labels/train/*")) == ["a_0_0.txt", "a_40_0.txt"]


@pytest.mark.parametrize("is_remote", [False, True])
def test_what_a_killed_build_wrote_is_cleared_and_nothing_else(workspace, request, is_remote):
    def files():
        return {entry.path for entry in storage.walk(out)}

    def stop(*arguments):
        raise boxwright.StorageError("Cut off.")

    out = request.getfixturevalue("s3_bucket") if is_remote else str(workspace.out)
    source = coco_source(workspace, "farm", ["IMG_1.jpg"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(destination, "require_staged", stop)
        with pytest.raises(boxwright.StorageError, match="Cut off"):
            workspace.build(source, output=OUTPUT | {"path": out})
    (image,) = (path for path in files() if path.endswith("/yolo/images/train/IMG_1.jpg"))
    staging = image.removesuffix("yolo/images/train/IMG_1.jpg")
    for path in filter(lambda path: "/.inventory/" in path, files()):  # A shard that is cut off has none yet.
        storage.delete(path)
    mine = {staging + name for name in ("yolo/images/train/mine.jpg", "coco/train/mine.jpg")}
    for path in mine:
        storage.write(path, b"mine")
    workspace.build(source, output={"path": out})
    assert {path for path in files() if path.startswith(staging)} - {staging + ".boxwright"} == mine


def test_roboflows_layout_with_ids_is_known_by_its_names(tmp_path):
    splits = {"val": [[record(tmp_path, 7, "a.jpg")]]}
    manifest = write_dataset(tmp_path / "out", splits, ["coco"], options={"coco": {"layout": "roboflow"}})
    paths = {entry.path for entry in manifest.every_file(str(tmp_path / "out"))}
    assert paths >= {"coco/valid/000000000007.jpg", "coco/valid/_annotations.coco.json"}
    assert all(map(ownership.is_build_file, paths))
    assert "RF-DETR will refuse the coco folder, which has no train split" in manifest.formats["coco"]["notes"][0]


@pytest.mark.parametrize("include", [[], ["attributes"]])
def test_sources_that_number_licences_differently_are_merged(workspace, include):
    cat, dog = {"id": 1, "name": "cat", "supercategory": "pet"}, {"id": 2, "name": "dog", "supercategory": "pet"}
    farm = coco_source(workspace, "farm", ["a.jpg"], categories=[cat, dog], image={"license": 1}, licenses=[BY, CC0])
    wild = [dog | {"supercategory": "wild"}]
    zoo = coco_source(workspace, "zoo", ["b.jpg"], categories=wild, image={"license": 1}, licenses=[CC0 | {"id": 1}])
    sections = {"labels": {"rename": {"cat": "kitten"}}, "objects": {"include": include}}
    workspace.build(farm, zoo, output={"formats": ["coco"]}, **sections)
    written = json.loads((workspace.out / "coco/annotations/instances_train.json").read_bytes())
    assert written["licenses"] == [BY, CC0 | {"id": 2}]
    assert {image["original"]: image["license"] for image in written["images"]} == {"a.jpg": 1, "b.jpg": 2}
    assert {each["name"]: each["supercategory"] for each in written["categories"]} == {"kitten": "pet", "dog": "dog"}
    assert [each["segmentation"] for each in written["annotations"]] == [[], []]
    assert len(workspace.items()) == 2


def test_another_supercategory_is_another_build(workspace):
    for parent in ("pet", "animal"):
        source = coco_source(
            workspace, "farm", ["a.jpg"], categories=[{"id": 1, "name": "cat", "supercategory": parent}]
        )
        workspace.build(source, output={"formats": ["coco"]})
        assert COCO(workspace.out / "coco/annotations/instances_train.json").getCatIds(supNms=[parent]) == [1]


def test_yolo_leaves_out_crowds_and_counts_them(tmp_path):
    shards = [[record(tmp_path, 1, "a.jpg", (CROWD, CAT))], [record(tmp_path, 2, "b.jpg", (CROWD,))]]
    manifest = write_dataset(tmp_path, {"train": shards}, ["yolo"], options={"yolo": {"crowds": "drop"}})
    labels = sorted(tmp_path.glob("yolo/labels/train/*"))
    assert [path.read_text() for path in labels] == ["0 0.3125 0.4375 0.375 0.625\n", ""]
    assert "2 objects marked as a crowd" in manifest.formats["yolo"]["notes"][0]
    assert [item.crowd.tolist() for item in boxwright.open(tmp_path)] == [[True, False], [True]]


def test_hugging_face_loads_mixed_pictures_under_one_extension(tmp_path):
    from datasets import load_dataset

    def load(name, options):
        manifest = write_dataset(tmp_path / name, {"train": [records]}, ["webdataset"], options={"webdataset": options})
        notes.extend(manifest.formats["webdataset"].get("notes", ()))
        files = str(tmp_path / name / "webdataset/*.tar")
        return load_dataset("webdataset", data_files=files, split="train", cache_dir=str(tmp_path / "cache"))

    records, notes = [record(tmp_path, 1, "a.jpg"), record(tmp_path, 2, "b.png", kind="PNG")], []
    with pytest.raises(ValueError, match="same types"):
        load("mixed", {})
    rows = load("one", {"extension": "jpg"})
    assert [(row["jpg"].size, row["json"]["encoding"]) for row in rows] == [((80, 40), "jpeg"), ((80, 40), "png")]
    assert [item.encoded for item in boxwright.open(tmp_path / "one")] == [each.image for each in records]
    (note,) = notes
    assert note.endswith("--set output.options.webdataset.extension=jpg")
