"""Hugging Face's datasets for detection, as a source."""

import io
import json

import pyarrow.parquet as pq
import pytest

import boxwright
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Code
from tests.annotations.reading import Reading
from tests.dataset.sources.writing import CAT_XYWH, DOG_XYWH, lines, parquet, photo, row
from tests.workspace import CAT, DOG

CARD = """---
dataset_info:
  features:
  - name: category
    dtype: {class_label: {names: {'0': indoors}}}
  - name: objects
    sequence:
    - name: category
      dtype:
        class_label:
          names:
            '0': no
            '1': cat
            '2': dog
---
# Pets
"""


def read(workspace, *rows, **options):
    workspace.write("set/metadata.jsonl", lines(*({"file_name": f"{n}.jpg"} | each for n, each in enumerate(rows))))
    return Reading(workspace, "huggingface", "set", "set", **options)


def cats(*boxes, **objects):
    return {"objects": {"bbox": list(boxes), "category": ["cat"] * len(boxes), **objects}}


@pytest.mark.parametrize("as_structs", [False, True])
def test_what_datasets_writes(workspace, as_structs):
    import datasets

    members = {
        "bbox": datasets.List(datasets.Value("float32"), 4),
        "category": datasets.ClassLabel(names=["dog", "bird", "cat"]),
    }
    objects = datasets.List(members) if as_structs else datasets.Sequence(members)
    features = datasets.Features({"image": datasets.Image(), "objects": objects})
    for split, name in {"train": "a.jpg", "validation": "b.jpg", "extra": "c.jpg"}.items():
        rows = [row(name, [CAT_XYWH, DOG_XYWH], [2, 0]), row(f"no-{name}", [], [])]
        for each in rows if as_structs else ():
            each["objects"] = [{"bbox": b, "category": c} for b, c in zip(*each["objects"].values(), strict=True)]
        path = workspace.write(f"set/data/{split}-00000-of-00001.parquet", b"")
        datasets.Dataset.from_list(rows, features).to_parquet(path)
    workspace.command("build", "set", "-o", "out")
    assert workspace.boxes() == {f"{no}{stem}.jpg": [] if no else [CAT, DOG] for stem in "abc" for no in ("", "no-")}
    items = workspace.items()
    assert [items[f"{stem}.jpg"].split for stem in "abc"] == ["train", "val", "extra"]
    assert all(item.encoded == photo(name) for name, item in items.items())
    assert boxwright.open(workspace.out).labels == {"dog": 1, "bird": 2, "cat": 3}


def test_image_folders_with_a_card(workspace):
    workspace.write("set/README.md", CARD)
    for split, box, number in (("train", CAT_XYWH, 1), ("test", DOG_XYWH, 2)):
        workspace.image(f"set/{split}/1.jpg")
        objects = {"bbox": [box], "category": [number]}
        workspace.write(f"set/{split}/metadata.jsonl", lines({"file_name": "1.jpg", "objects": objects}))
    workspace.command("build", "set", "-o", "out")
    assert workspace.boxes() == {"train/1.jpg": [CAT], "test/1.jpg": [DOG]}
    assert [item.split for item in workspace.items().values()] == ["train", "test"]
    assert (boxwright.open(workspace.out).labels, workspace.findings()) == ({"no": 1, "cat": 2, "dog": 3}, [])


@pytest.mark.parametrize(
    "written",
    [
        {"objects": {"bbox": [CAT_XYWH], "categories": ["cat"]}},
        {"Objects": [{"BBox": CAT_XYWH, "label": "cat"}]},
        {"annotations": [{"bbox": ["8", "4", "32", "20"], "category_id": 5, "category_name": "cat"}]},
        {"bboxes": [CAT_XYWH], "labels": ["cat"], "category": "indoors"},
    ],
)
def test_names_of_columns(workspace, written):
    assert read(workspace, written).boxes == {"0": [CAT]}


def test_classes(workspace):
    numbered = {"objects": {"bbox": [CAT_XYWH] * 3, "category": [1, 2, -1]}}
    reading = read(workspace, numbered)
    assert reading.boxes["0"] == [("1", *CAT[1:]), ("2", *CAT[1:]), Code.LABEL_UNKNOWN]
    assert any("sources.options.names" in note for note in reading.notes)
    assert read(workspace, numbered, names=["dog", "cat"]).boxes["0"] == [CAT, Code.LABEL_UNKNOWN, Code.LABEL_UNKNOWN]
    faces = {"faces": {"bbox": [CAT_XYWH]}}
    assert "sources.options.label=" in read(workspace, faces).objects["0"][0].fault.remedy
    assert read(workspace, faces, label="cat").boxes == {"0": [CAT]}


@pytest.mark.parametrize("proof", [{"area": [640]}, {"segmentation": [[[8, 4, 40, 4, 40, 24]]]}])
def test_areas_or_outlines_prove_corners(workspace, proof):
    assert read(workspace, cats([8, 4, 40, 24], **proof)).boxes == {"0": [CAT]}


def test_one_order_holds_for_all_files(workspace):
    workspace.write("set/train.parquet", parquet([row(f"{n}.jpg", [[8, 4, 40, 24]], area=[640]) for n in "ab"]))
    workspace.write("set/val.parquet", parquet([row("c.jpg", [[8, 4, 40, 24]])]))
    assert Reading(workspace, "huggingface", "set", "set").boxes == {"a": [CAT], "b": [CAT], "c": [CAT]}


@pytest.mark.parametrize(
    ("boxes", "order", "first"),
    [
        ([[32, 16, 72, 36]], "xyxy", (32, 16, 72, 36)),  # As a corner and a size, it leaves the picture.
        ([[n, 4, 40, 24] for n in range(12)], "xyxy", (0, 4, 40, 24)),
        ([[60, 30, 40, 20]] * 3, "cxcywh", (40, 20, 80, 40)),
        ([[0.5, 0.5, 0.25, 0.5]], "cxcywh", (30, 10, 50, 30)),
    ],
)
def test_in_doubt_it_asks(workspace, boxes, order, first):
    workspace.image("set/a.jpg")
    workspace.write("set/metadata.jsonl", lines({"file_name": "a.jpg"} | cats(*boxes)))
    with pytest.raises(DataError, match=f"--set sources.options.bbox_order={order} .*"):
        workspace.build({"annotations": "set"})
    workspace.build({"annotations": "set", "options": {"bbox_order": order}})
    assert workspace.boxes()["a.jpg"][0] == ("cat", *first)


def test_later_rows_can_contradict_the_order(workspace):
    size = {"width": 80, "height": 40}
    with pytest.raises(DataError, match="bbox_order=xyxy"):
        read(workspace, *[cats([8, 4, 40, 24]) | size] * 200, *[cats([32, 16, 72, 36]) | size] * 200)


def test_shapes_and_flags(workspace):
    objects = {
        "segmentation": [[[8, 4, 40, 4, 40, 24, 8, 24]]],
        "keypoints": [[20, 20, 2, 0, 0, 0]],
        "attributes": {"age": [3]},
        "iscrowd": [True],
        "area": [500],
    }
    workspace.write("set/a.parquet", parquet([row("a.jpg", **objects) | {"image_id": 41}]))
    workspace.command("build", "set", "-o", "out", "--include", "masks,keypoints,attributes")
    (item,) = workspace.items().values()
    assert (item.masks.sum(), item.masks[0, 4:24, 8:40].sum()) == (640, 640)
    assert item.keypoints.tolist() == [[[20, 20, 2], [0, 0, 0]]]
    assert (item.attributes, item.crowd, item.area, item.source_id) == ([{"age": 3}], [True], [500], 41)


def test_faulty_lines(workspace):
    for stem in "abcde":
        workspace.image(f"set/{stem}.jpg")
    rows = [
        {"file_name": "a.jpg"} | cats(CAT_XYWH),
        {"file_name": "b.jpg", "objects": {"bbox": [CAT_XYWH], "category": ["cat", "dog"]}},
        {"file_name": "c.jpg"} | cats([8, 4, 32]),
        {"file_name": "d.jpg", "objects": None},
        cats(CAT_XYWH),
    ]
    workspace.write("set/metadata.jsonl", lines(*rows) + '\n{"file_name": "e.jpg", "objects": {"bb')
    workspace.build({"annotations": "set"})
    assert sorted((found["at"], found["code"], found["image"]) for found in workspace.findings()) == [
        (2, "annotation-unreadable", "b.jpg"),
        (3, "box-unreadable", "c.jpg"),
        (4, "split-unlabelled", "d.jpg"),
        (5, "image-missing", "metadata.jsonl#4"),
        (7, "annotation-unreadable", "e.jpg"),
    ]
    assert workspace.boxes() == {"a.jpg": [CAT]}


def test_a_split_column(workspace):
    reading = read(workspace, cats() | {"split": "val"}, cats() | {"split": 0}, cats() | {"split": "\ud800"})
    assert reading.splits == {"0": "val", "2": "\ufffd"}


def test_a_test_split_with_no_boxes_gives_no_negatives(workspace):
    assert read(workspace, cats(), split="test").faults["0"].code is Code.SPLIT_UNLABELLED
    assert read(workspace, cats(), cats(CAT_XYWH), split="test").faults == {}


def test_a_damaged_row_group_costs_its_own_rows(workspace):
    data = parquet([row(f"{stem}.jpg") for stem in "abcde"], row_group_size=2, use_dictionary=False)
    at = pq.read_metadata(io.BytesIO(data)).row_group(1).column(0).data_page_offset
    workspace.write("set/a.parquet", data[:at] + bytes(20) + data[at + 20 :])
    workspace.build({"annotations": "set"})
    assert {name: item.encoded for name, item in workspace.items().items()} == {
        f"{s}.jpg": photo(f"{s}.jpg") for s in "abe"
    }
    findings = workspace.findings()
    assert [(found["annotation"], found["at"]) for found in findings] == [("set/a.parquet", f"row {n}") for n in (2, 3)]
    assert f"offset {at} " in findings[0]["message"]


@pytest.mark.parametrize(
    ("data", "words"), [(parquet([row("a.jpg")])[:-50], "cut short"), (parquet([{"text": "a"}]), "no column `image`")]
)
def test_a_file_that_cannot_be_read_is_refused(workspace, data, words):
    workspace.write("set/a.parquet", data)
    workspace.write("set/b.parquet", parquet([row("b.jpg")]))
    with pytest.raises(DataError, match=f"a.parquet.*{words}"):
        workspace.build({"annotations": "set"})


def test_a_clone_without_its_large_files(workspace):
    workspace.write("set/data/train-00000-of-00001.parquet", "version https://git-lfs.github.com/spec/v1\nsize 9\n")
    with pytest.raises(DataError, match="git lfs pull"):
        workspace.build({"annotations": "set"})


def test_a_description_of_the_columns_is_not_taken_for_coco(workspace):
    category = {"feature": {"names": ["dog", "cat"], "_type": "ClassLabel"}, "_type": "List"}
    features = {"image_id": {"dtype": "int64", "_type": "Value"}, "objects": {"category": category}}
    workspace.write("set/dataset_info.json", json.dumps({"features": features}))
    workspace.write("set/a.jpg", photo("a"))
    workspace.write(
        "set/metadata.jsonl", lines({"file_name": "a.jpg", "objects": {"bbox": [CAT_XYWH], "category": [1]}})
    )
    workspace.command("build", "set", "-o", "out")
    assert workspace.boxes() == {"a.jpg": [CAT]}
