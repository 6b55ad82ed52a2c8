"""Label Studio's tasks: which annotations count, which image they mean, and the three exports. Pictures are 80 x 40."""

import base64
import csv
import io
import json
import shlex

import pytest

from boxwright.annotations.registry import format_of_file
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Code
from boxwright.schemas.remedies import SETTING
from tests.annotations.reading import Reading
from tests.folders import build, lay_out, records
from tests.workspace import CAT, DOG

SIZE = {"original_width": 80, "original_height": 40}
CAT_PLACE = {"x": 10, "y": 10, "width": 40, "height": 50, "rotation": 0}
CAT_VALUE = CAT_PLACE | {"rectanglelabels": ["cat"]}
DOG_VALUE = {"x": 40, "y": 40, "width": 50, "height": 50, "rotation": 0, "rectanglelabels": ["dog"]}
HEADER = ["annotation_id", "annotator", "created_at", "id", "image", "label", "lead_time"]


def annotation(*values, id=1, by=1, **more):
    results = [{"from_name": "label", "to_name": "image", **SIZE, "value": value} for value in values]
    return {"id": id, "completed_by": by, "result": results, "was_cancelled": False, "ground_truth": False} | more


def task(name, *annotations, **more):
    return {"id": 7, "annotations": list(annotations), "drafts": [], "predictions": [], "data": {"image": name}} | more


def row(name, *values, id=1, by=1):
    return [id, by, "", 7, name, json.dumps([value | SIZE for value in values]) if values else "", 3.5]


def table(*rows, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"quoting": csv.QUOTE_NONNUMERIC} | dialect).writerows([header, *rows])
    return text.getvalue()


def read(workspace, content, **options):
    name = "export.csv" if isinstance(content, str) else "export.json"
    path = workspace.write(name, content if isinstance(content, str) else json.dumps(content))
    assert format_of_file(path.as_posix()) == "label_studio"
    return Reading(workspace, "label_studio", name, **options)


def test_only_what_was_submitted_is_a_label_or_a_negative(workspace):
    reading = read(
        workspace,
        [
            task("a.jpg", annotation(CAT_VALUE), annotation(DOG_VALUE, was_cancelled=True)),
            task("empty.jpg", annotation(), predictions=[annotation(DOG_VALUE)], drafts=[annotation(DOG_VALUE)]),
            task("untouched.jpg"),
            task("skipped.jpg", annotation(was_cancelled=True)),
            task("drafted.jpg", drafts=[annotation(CAT_VALUE)]),
            task("predicted.jpg", predictions=[annotation(CAT_VALUE)]),
        ],
    )
    assert reading.boxes == {"a": [CAT], "empty": []}
    assert reading.notes == {
        "export.json: nothing was submitted for 4 tasks, which gave no labels: "
        "1 not labelled, 1 only drafted, 1 only predicted, 1 skipped."
    }


@pytest.mark.parametrize(
    "content",
    [
        task("a.jpg", annotation(CAT_VALUE)),
        [{"completions": [annotation(CAT_VALUE), {"skipped": True}], "data": {"image": "a.jpg"}}],
        annotation(CAT_VALUE) | {"task": {"id": 7, "data": {"image": "a.jpg"}}},
        [task("", annotation(CAT_VALUE), data={"photo": "a.jpg", "camera": "north"})],
        [task("", annotation(CAT_VALUE), data={"image": "a.jpg", "preview": "small.jpg"})],
        [{"photo": "a.jpg", "id": 7, "pets": [CAT_VALUE | SIZE], "annotator": 1, "annotation_id": 1}],
        [{"ocr": "a.jpg", "bbox": [CAT_PLACE | SIZE], "label": [CAT_PLACE | SIZE | {"labels": ["cat"]}], "text": "hi",
          "annotator": 1, "annotation_id": 1}],
        table(row("a.jpg", CAT_VALUE)),
        table(row("a.jpg", CAT_VALUE), header=[*HEADER[:4], "ocr", "bbox", "lead_time"]),
        table(row("a.jpg", CAT_VALUE)[4:6], header=["Photo", "Pets"]),
        "Pets, week 12;;\n\n" + table(row("a.jpg", CAT_VALUE), [""] * 7, HEADER, delimiter=";", quoting=0),
    ],
)  # fmt: skip
def test_every_form_of_export(workspace, content):
    reading = read(workspace, content)
    assert (reading.boxes, reading.strays, reading.faults) == ({"a": [CAT]}, [], {})


def test_flat_exports_tell_a_negative_from_an_unlabelled_task(workspace):
    entries = [
        {"image": "new.jpg", "id": 1, "annotator": None, "annotation_id": None},
        {"image": "empty.jpg", "id": 2, "annotator": 1, "annotation_id": 5},
    ]
    for content in (entries, table(row("new.jpg", id="", by=""), row("empty.jpg"))):
        assert read(workspace, content).boxes == {"empty": []}


@pytest.mark.parametrize("cell", [json.dumps([CAT_VALUE])[:-9], str([CAT_VALUE]), "#VALUE!"])
def test_a_spoilt_cell_is_no_negative(workspace, cell):
    reading = read(workspace, table(row("a.jpg", CAT_VALUE), [2, 1, "", 8, "b.jpg", cell, 1]))
    assert "not a whole list of regions" in reading.faults["b"].problem


def test_a_broken_row_is_reported_and_a_cut_file_is_refused(workspace):
    reading = read(workspace, table(row("a.jpg", CAT_VALUE), row("b.jpg")[:5]))
    assert reading.boxes == {"a": [CAT]}
    assert [(stray.at, stray.fault.problem[-19:]) for stray in reading.strays] == [("line 3", "has 5 cells, not 7.")]
    with pytest.raises(DataError, match=r"line 3.*quotes"):
        read(workspace, table(row("a.jpg", CAT_VALUE), row("b.jpg", DOG_VALUE))[:-40])


def test_a_cell_may_be_longer_than_the_csv_modules_limit(workspace):
    assert len(read(workspace, table(row("a.jpg", *[CAT_VALUE] * 1200))).boxes["a"]) == 1200


def test_a_table_that_was_made_from_an_export_stays_a_table(workspace):
    for added in ({"xmin": 8, "ymin": 4, "xmax": 40, "ymax": 24}, {"bbox": "[8, 4, 32, 20]"}):
        content = table([*row("a.jpg", CAT_VALUE), "cat", *added.values()], header=[*HEADER, "class", *added])
        assert format_of_file(workspace.write("a.csv", content).as_posix()) == "csv"


def test_a_coco_file_that_keeps_label_studios_keys_stays_coco(workspace):
    entry = {"category_id": 1, "result": [CAT_VALUE]}
    for content in ({"data": {}, "images": [], "annotations": []}, {"annotations": [entry] * 900, "images": []}):
        assert format_of_file(workspace.write("a.json", json.dumps(content)).as_posix()) == "coco"


def test_links_lead_to_the_files_and_are_never_fetched(workspace):
    links = {
        "day/a.jpg": "/data/upload/1/3f9c2b1e-a.jpg",
        "day/b b.jpg": "/data/local-files/?d=pets/day/b%20b.jpg",
        "day/c.jpg": "s3://bucket/day/c.jpg",
        "day/d.jpg": "https://bucket.example/day/d.jpg?X-Amz-Credential=key/2026/s3&X-Amz-Signature=1f",
        "day/e.jpg": "/tasks/7/resolve/?fileuri=" + base64.urlsafe_b64encode(b"gs://bucket/day/e.jpg").decode(),
        "é (1).jpg": "/data/upload/1/3f9c2b1e-%C3%A9_1.jpg",
        "f.jpg": "/storage-data/uploaded/?filepath=upload/1/77aa01bc-f.jpg",
    }
    tasks = [task(link, annotation(CAT_VALUE)) for link in links.values()]
    lay_out(workspace, {f"images/{name}": None for name in [*links, "new.jpg"]} | {"a.json": [*tasks, task("new.jpg")]})
    build(workspace)
    assert records(workspace) == {f"images/{name}": ("train", CAT) for name in links}
    assert workspace.codes() == [("image-unannotated", "note", None)]


def test_the_key_of_the_image_is_asked_for_in_doubt(workspace):
    content = [task("", annotation(CAT_VALUE), data={"day": "a.jpg", "night": "b.jpg"})]
    with pytest.raises(DataError, match=r"Several keys.*columns.filename=day or .*columns.filename=night"):
        read(workspace, content)
    assert read(workspace, content, columns={"filename": "night"}).boxes == {"b": [CAT]}


def test_tasks_with_several_images_are_refused(workspace):
    with pytest.raises(DataError, match="No key of its tasks names a single image"):
        read(workspace, [task(["a.jpg", "b.jpg"], annotation(CAT_VALUE))])
    both = annotation(CAT_VALUE, DOG_VALUE)
    both["result"][1]["to_name"] = "right"
    with pytest.raises(DataError, match="several images of a task: 'image', 'right'"):
        read(workspace, [task("", both, data={"image": "a.jpg", "right": "b.jpg"})])


FIRST, SECOND = annotation(CAT_VALUE, id=4, by=1), annotation(DOG_VALUE, id=9, by={"id": 2, "email": "b@example.org"})


@pytest.mark.parametrize(
    "content",
    [
        [task("a.jpg", SECOND, FIRST)],
        [task("a.jpg", FIRST), task("a.jpg", SECOND)],
        [task("a.jpg", FIRST, annotation(id=9))],
        [task("a.jpg", FIRST | {"id": None}, SECOND | {"id": None})],
        table(row("a.jpg", DOG_VALUE, id=9), row("a.jpg", CAT_VALUE, id=4), header=["Annotation ID", *HEADER[1:]]),
        table(row("a.jpg", DOG_VALUE, id=9), row("b.jpg"), row("a.jpg", CAT_VALUE, id=4)),
    ],
)
def test_annotations_that_differ_in_any_way_are_a_conflict(workspace, content):
    assert read(workspace, content).faults["a"].code is Code.ANNOTATION_CONFLICT
    assert read(workspace, content, prefer="latest").boxes["a"] in ([DOG], [])


@pytest.mark.parametrize(
    ("annotations", "prefer", "boxes"),
    [
        ([annotation(CAT_VALUE, DOG_VALUE), annotation(DOG_VALUE, CAT_VALUE, id=2, by=2)], None, [CAT, DOG]),
        ([FIRST | {"ground_truth": True}, SECOND], None, [CAT]),
        ([FIRST | {"ground_truth": True}, SECOND], "latest", [CAT]),
        ([FIRST | {"ground_truth": True}, SECOND], 2, [DOG]),
        ([FIRST, SECOND], "b@example.org", [DOG]),
        ([FIRST], 2, [CAT]),
    ],
)
def test_one_annotation_is_chosen(workspace, annotations, prefer, boxes):
    reading = read(workspace, [task("a.jpg", *annotations)], prefer=prefer)
    assert (reading.boxes, reading.faults) == ({"a": boxes}, {})


def test_rows_with_no_ids_have_no_latest(workspace):
    content = table(row("a.jpg", CAT_VALUE)[4:6], row("a.jpg", DOG_VALUE)[4:6], header=["image", "label"])
    assert "prefer" not in read(workspace, content, prefer="latest").faults["a"].remedy


def test_each_remedy_of_a_conflict_works(workspace):
    tasks = [task("a.jpg", FIRST, SECOND), task("b.jpg", FIRST)]
    lay_out(workspace, {"a.jpg": None, "b.jpg": None, "a.json": tasks})
    build(workspace, "--set", "validation.max_rejected=1")
    (finding,) = workspace.findings()
    assert (finding["code"], finding["action"], list(records(workspace))) == (
        "annotation-conflict",
        "reject",
        ["b.jpg"],
    )
    outcomes = []
    for remedy in SETTING.findall(finding["message"]):
        build(workspace, *shlex.split(remedy))
        outcomes.append(records(workspace)["a.jpg"][1:])
    assert outcomes == [(DOG,), (CAT,), (DOG,), (CAT, DOG)]


@pytest.mark.parametrize("other", [SECOND, annotation(id=9)])
def test_annotations_in_files_of_their_own_are_a_conflict_too(workspace, other):
    files = {"4.json": ("a.jpg", FIRST), "9.json": ("a.jpg", other), "10.json": ("b.jpg", FIRST)}
    synced = {file: each | {"task": {"id": 7, "data": {"image": name}}} for file, (name, each) in files.items()}
    lay_out(workspace, {"a.jpg": None, "b.jpg": None, **synced})
    build(workspace, "--set", "validation.max_rejected=1")
    assert workspace.codes() == [("annotation-conflict", "reject", "a.jpg")]


def test_exports_that_a_config_lists_apart_are_a_conflict_too(workspace):
    workspace.image("images/a.jpg")
    workspace.image("images/b.jpg")
    workspace.write("ann.json", json.dumps([task("a.jpg", annotation(CAT_VALUE)), task("b.jpg", FIRST)]))
    workspace.write("bob.json", json.dumps([task("a.jpg", annotation(DOG_VALUE))]))
    sources = ({"format": "label_studio", "annotations": name, "images": "images"} for name in ("ann.json", "bob.json"))
    workspace.build(*sources, validation={"max_rejected": 1})
    assert workspace.codes() == [("annotation-conflict", "reject", "a.jpg")]
