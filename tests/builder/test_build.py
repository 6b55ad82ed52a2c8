"""Whole builds, for what only the graph can get wrong."""

import json
import shutil
from collections import Counter

import apache_beam as beam
import jsonschema
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import boxwright
from tests.workspace import CAT, DOG, REPOSITORY, VOC, voc_xml

COCO = {"format": "coco", "annotations": "coco.json", "images": "images"}
INVERTED = ("dog", 70, 10, 30, 30)


def coco(workspace, images, boxes=(), name="coco.json"):
    """Writes a COCO file and its images. `images` are (id, file name), and `boxes` the ids of images with a cat."""
    data = {
        "annotations": [
            {"id": n, "image_id": i, "category_id": 3, "bbox": [8, 4, 32, 20]} for n, i in enumerate(boxes)
        ],
        "images": [{"id": i, "file_name": file, "width": 80, "height": 40} for i, file in images],
        "categories": [{"id": 3, "name": "cat"}],
    }
    workspace.write(name, json.dumps(data))
    for _, file in images:
        workspace.image(f"images/{file}")


def copy(workspace, stem, new_stem, folder="annotations"):
    shutil.copy(workspace.root / f"images/{stem}.jpg", workspace.root / f"images/{new_stem}.jpg")
    workspace.write(f"{folder}/{new_stem}.xml", voc_xml(f"{new_stem}.jpg", [CAT]))


def schema(name):
    return json.loads((REPOSITORY / f"schemas/json/{name}.schema.json").read_bytes())


def test_output_fits_the_schemas_and_inputs_stay_as_they_were(workspace):
    shutil.copytree(REPOSITORY / "sample_data", workspace.root / "in", ignore=shutil.ignore_patterns("out"))
    before = workspace.snapshot("in")
    workspace.run("build", "in/build.yaml", "-o", "out", "--to", "tfrecord,yolo")
    manifest, findings = json.loads((workspace.out / "manifest.json").read_bytes()), workspace.findings()
    jsonschema.validate(manifest, schema("manifest"))
    for finding in findings:
        jsonschema.validate(finding, schema("finding"))
    assert manifest["findings"] == Counter(finding["code"] for finding in findings) != {}
    assert workspace.snapshot("in") == before
    properties = schema("finding")["properties"]
    assert properties["code"]["enum"] == list(boxwright.Code)
    assert properties["action"]["enum"] == list(boxwright.Action)


def test_sources_merge_on_the_image_in_the_order_given(workspace):
    workspace.labelled("a", [DOG])
    coco(workspace, [(5, "a.jpg"), (6, "b.jpg")], boxes=[5, 99])
    workspace.image("images/sub/stray.png")
    workspace.write("images/notes.txt", "")
    manifest = workspace.build(VOC, COCO | {"split": "Valid"})
    assert workspace.boxes() == {"a.jpg": [DOG, CAT], "b.jpg": []}
    assert manifest.labels == {"cat": 1, "dog": 2}
    assert list(manifest.splits) == ["val"]
    assert manifest.images.read == 2
    orphan, unannotated = workspace.findings()
    assert orphan["code"] == "annotation-unreadable"
    assert orphan["at"] == 1
    assert "'99'" in orphan["message"]
    assert unannotated["code"] == "image-unannotated"
    assert unannotated["related"] == ["sub/stray.png"]


@pytest.mark.parametrize(
    ("first", "second", "expected"), [(0, 2**24, [0, 2**24]), (7, 7, [1, 2]), (7, 2**24 + 1, [1, 2]), (7, "b", [1, 2])]
)
def test_own_ids_are_kept_only_if_all_can_be(workspace, first, second, expected):
    coco(workspace, [(first, "a.jpg")], name="coco/a.json")
    coco(workspace, [(second, "b.jpg")], name="coco/b.json")
    workspace.build(COCO | {"annotations": "coco"})
    assert sorted(item.source_id for item in workspace.items().values()) == expected


def test_two_images_with_one_id_are_both_rejected(workspace):
    coco(workspace, [(1, "a.jpg"), (2, "b.jpg"), (2, "c.jpg")], boxes=[1, 2])
    workspace.build(COCO)
    assert workspace.codes() == [("image-ambiguous", "reject", "b.jpg"), ("image-ambiguous", "reject", "c.jpg")]


def test_split_lists_and_backgrounds(workspace):
    for stem in ("a", "both", "unlisted"):
        workspace.labelled(stem)
    workspace.image("images/sky.jpg")
    workspace.write("ImageSets/Main/train.txt", "a\nboth\n")
    workspace.write("ImageSets/Main/test.txt", "both\n")
    manifest = workspace.build(validation={"policy": {"image-unannotated": "negative"}})
    assert workspace.boxes() == {"a.jpg": [CAT], "both.jpg": [CAT], "sky.jpg": []}
    assert workspace.items()["both.jpg"].split == "test"
    assert manifest.images.skipped == 1
    assert manifest.findings == {"image-unlisted": 1, "image-unannotated": 1, "split-leak": 1}


@pytest.mark.parametrize(
    ("policy", "kept"),
    [
        ({}, {"a.jpg", "b.jpg", "v.jpg", "w.jpg"}),
        ({"split-leak": "skip"}, {"v.jpg", "w.jpg"}),
        ({"image-duplicate": "skip"}, {"v.jpg"}),
    ],
)
def test_copies(workspace, policy, kept):
    workspace.labelled("a")
    copy(workspace, "a", "b")
    for stem in "vw":
        copy(workspace, "a", stem, folder="val")
    manifest = workspace.build(VOC, VOC | {"annotations": "val", "split": "val"}, validation={"policy": policy})
    assert set(workspace.items()) == kept
    assert manifest.images.skipped == 4 - len(kept)
    leak = next(found for found in workspace.findings() if found["code"] == "split-leak")
    assert sorted([leak["image"], *leak["related"]]) == ["a.jpg", "b.jpg", "v.jpg", "w.jpg"]


def test_stratified_splits_are_exact_for_each_rarest_class(workspace):
    for number, boxes in enumerate([[CAT]] * 20 + [[CAT, DOG]] * 8 + [[]] * 4):
        workspace.labelled(str(number), boxes)
    workspace.build(splits={"ratios": {"train": 0.75, "val": 0.25}, "method": "stratified"})
    in_val = Counter(len(item.boxes) for item in workspace.items().values() if item.split == "val")
    assert in_val == {1: 5, 2: 2, 0: 1}


def test_the_same_bytes_from_any_folder_and_any_number_of_buckets(workspace):
    for number in range(23):
        workspace.labelled(f"{number:02}", [CAT, INVERTED] if number == 3 else [CAT])
    sections = {"splits": {"ratios": {"train": 0.6, "val": 0.4}}, "output": {"records_per_shard": 4}}
    workspace.build(**sections)
    order = [item.filename for item in boxwright.open(workspace.out, "train")]
    assert order != sorted(order)
    for name in ("annotations", "images"):
        shutil.copytree(workspace.root / name, workspace.root / "moved" / name)
    boxwright.build(workspace.config(**sections, runner={"workers": 7}).rename(workspace.root / "moved/build.yaml"))
    moved, first = workspace.snapshot("moved/out"), workspace.snapshot()
    # The provenance names the sources' folders, and the manifest has its digest.
    assert {name for name in moved | first if moved[name] != first[name]} == {"provenance.json", "manifest.json"}


@pytest.mark.parametrize(
    ("validation", "words"),
    [
        (
            {"max_rejected": 0.2},
            ["1 of 4 images (25.0%)", "box-inverted", "bad.xml", "--set validation.policy.box-inverted=swap"],
        ),
        ({"policy": {"label-similar": "fail"}}, ["label-similar", "'Cat' and 'cat'"]),
        ({"policy": {"label-similar": "reject"}}, ["No record would be written", "label-similar"]),
    ],
)
def test_a_refusal_explains_itself_and_publishes_nothing(workspace, validation, words):
    for stem, boxes in {"a": [CAT], "b": [CAT], "c": [("Cat", *CAT[1:])], "bad": [INVERTED]}.items():
        workspace.labelled(stem, boxes)
    with pytest.raises(boxwright.DataError) as raised:
        workspace.build(validation=validation)
    assert [word for word in words if word not in str(raised.value)] == []
    assert {name.partition("/")[0] for name in workspace.snapshot()} == {"_failed"}
    assert ("box-inverted", "reject", "bad.jpg") in workspace.codes("out/_failed")


def test_an_output_among_the_inputs_is_not_read_back(workspace):
    workspace.labelled("a")
    for _ in range(2):
        manifest = workspace.build(VOC | {"images": "."}, output={"formats": ["yolo"]})
        assert manifest.images.written == 1
        assert manifest.findings == {}
    with pytest.raises(boxwright.ConfigError, match="to be replaced"):
        workspace.build({"annotations": "out/yolo/data.yaml"})


def test_the_transforms_serve_in_a_users_own_pipeline(workspace):
    for stem, boxes in {"a": [CAT], "b": [CAT, DOG], "bad": [INVERTED]}.items():
        workspace.labelled(stem, boxes)
    config = boxwright.load_config(workspace.config())
    with beam.Pipeline(FnApiRunner()) as pipeline:
        checked = pipeline | boxwright.ReadAnnotations(config) | boxwright.ValidateImages(config)
        checked["images"] |= beam.Filter(lambda image: len(image.boxes) > 1)
        _ = checked | boxwright.WriteRecords(config)
        seen = str(workspace.root / "seen.txt")
        _ = checked["findings"] | beam.Map(lambda finding: boxwright.storage.write(seen, finding.image.encode()))
    assert workspace.boxes() == {"b.jpg": [CAT, DOG]}
    assert (workspace.root / "seen.txt").read_text() == "bad.jpg"
    counters = {each.key.metric.name: each.result for each in pipeline.result.metrics().query()["counters"]}
    assert counters["images_written"] == 1
    assert counters["box-inverted"] == 1


def test_splits_from_the_images_folders(workspace):
    coco(workspace, [(1, "train/a.jpg"), (2, "Valid/b.jpg"), (3, "other/test.jpg")])
    workspace.build(COCO | {"split_by_folder": True})
    assert {name: item.split for name, item in workspace.items().items()} == {
        "train/a.jpg": "train",
        "Valid/b.jpg": "val",
        "other/test.jpg": "train",
    }


@pytest.mark.parametrize("method", ["hash", "stratified"])
def test_an_undeclared_copy_joins_its_declared_twin(workspace, method):
    for number in range(6):
        workspace.write(f"images/copy{number}.jpg", workspace.image(f"images/{number}.jpg").read_bytes())
    rows = "".join(f"{n}.jpg,cat,8,4,40,24,val\ncopy{n}.jpg,cat,8,4,40,24,\n" for n in range(6))
    workspace.write("a.csv", "image,class,x1,y1,x2,y2,split\n" + rows)
    splits = {"ratios": {"train": 0.8, "val": 0.2}, "method": method}
    manifest = workspace.build({"annotations": "a.csv", "images": "images"}, splits=splits)
    assert {name: split.images for name, split in manifest.splits.items()} == {"val": 12}


def test_the_budget_is_a_share_of_the_wanted_images(workspace):
    for number in range(10):
        workspace.labelled(f"dog{number}", [DOG])
    workspace.labelled("cat")
    workspace.write("images/dog0.jpg", b"")
    sections = {"labels": {"keep": ["cat"]}, "validation": {"max_rejected": 0.2}}
    assert workspace.build(**sections).images.rejected == 1
    workspace.labelled("backwards", [("cat", 40, 4, 8, 24)])
    with pytest.raises(boxwright.DataError, match=r"1 of 2 wanted images \(50.0%\)"):
        workspace.build(**sections)


def test_joining_classes_moves_no_id_and_no_index(workspace):
    workspace.labelled("a", [("Cat", 1, 1, 9, 9), CAT, DOG, ("hound", 2, 2, 9, 9), ("owl", 3, 3, 9, 9)])
    workspace.build()
    for _ in range(2):
        manifest = workspace.build(labels={"rename": {"Cat": "cat", "dog": "canine", "hound": "canine"}})
        assert manifest.labels == {"Cat": 1, "cat": 2, "canine": 3, "hound": 4, "owl": 5}
        assert workspace.items()["a.jpg"].class_index.tolist() == [1, 1, 2, 2, 4]


@pytest.mark.parametrize(
    ("columns", "shapes", "count"),
    [
        ("x1,y1,x2,y2,rotation", ["30,18,50,22,45", "30,18,50,22,-45"], 2),
        ("x1,y1,x2,y2,rotation", ["30,18,50,22,45", "30,18,50,22,225"], 1),
        ("x1,y1,x2,y2,x3,y3,x4,y4", ["8,4,9,4,40,24,39,24", "40,4,39,4,8,24,9,24"], 2),
        ("x1,y1,x2,y2,x3,y3,x4,y4", ["8,4,9,4,40,24,39,24", "40,24,39,24,8,4,9,4"], 1),
    ],
)
def test_shapes_that_cross_are_no_duplicates_though_they_share_a_box(workspace, columns, shapes, count):
    workspace.image("images/a.jpg")
    workspace.write("a.csv", f"image,class,{columns}\n" + "".join(f"a.jpg,ship,{shape}\n" for shape in shapes))
    workspace.build({"annotations": "a.csv", "images": "images"}, validation={"policy": {"box-rotated": "enclose"}})
    assert len(workspace.boxes()["a.jpg"]) == count


def test_listed_sources_add_up_unless_they_mark_the_same_object(workspace):
    for stem in "ab":
        workspace.labelled(stem)
    workspace.write("more.csv", "a.jpg,50,4,70,24,cat\nb.jpg,9,4,41,24,cat\n")
    workspace.build(VOC, {"annotations": "more.csv", "images": "images"})
    assert workspace.boxes() == {"a.jpg": [CAT, ("cat", 50, 4, 70, 24)]}
    assert workspace.codes() == [("annotation-conflict", "reject", "b.jpg")]


def test_our_own_coco_is_read_back_without_the_doubts_that_a_source_gets(workspace):
    workspace.image("images/a.jpg")
    entry = {"image_id": 1, "category_id": 1, "bbox": [8, 4, 40, 24], "area": 640}  # The area fits two corners.
    data = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [entry],
        "categories": [{"id": 1, "name": "cat"}],
    }
    workspace.write("a.json", json.dumps(data))
    source = {"annotations": "a.json", "images": "images", "options": {"bbox_order": "xywh"}}
    workspace.build(source, output={"formats": ["coco"]})
    assert workspace.boxes() == {"a.jpg": [("cat", 8, 4, 48, 28)]}
    assert "Intact" in workspace.command("verify", "out")
