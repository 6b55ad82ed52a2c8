"""Whole builds: each line that the page offers is pasted, and the next report must tell the truth about it."""

import json
import shlex

import pytest

from boxwright.schemas.errors import DataError
from tests.folders import file_of
from tests.reports import Page, words
from tests.workspace import CAT, DOG, VOC, encoded, picture, voc_xml


def build(workspace, *settings):
    said = workspace.command("build", "build.yaml", *(word for each in settings for word in shlex.split(each)))
    return said, Page((workspace.out / "report.html").read_bytes())


def lines(page, code):
    return [words(line) for line in page.find(code, "line")]


def drawn(page, code):
    return [[box.get("style") for box in photo.iter("i")] for photo in page.find(code, "photo")]


def copies(workspace, boxes_by_stem):
    data = encoded(picture("same"))
    for stem, boxes in boxes_by_stem.items():
        workspace.labelled(stem, boxes).write_bytes(data)


def test_a_wrong_size_is_drawn_both_ways_and_neither_passes_unseen(workspace):
    workspace.labelled("good")
    workspace.labelled("a", declared_size=(160, 80))
    workspace.config()
    said, page = build(workspace)
    assert drawn(page, "size-mismatch") == [
        ["left:10.00%;top:10.00%;width:40.00%;height:50.00%"],
        ["left:5.00%;top:5.00%;width:20.00%;height:25.00%"],
    ]
    assert "Its boxes fit the picture as they are. Use --set validation.policy.size-mismatch=trust_image" in said
    for position, (line, box) in enumerate(
        zip(lines(page, "size-mismatch"), (CAT, ("cat", 4, 2, 20, 12)), strict=True)
    ):
        said, page = build(workspace, line)
        assert workspace.boxes()["a.jpg"] == [box]
        assert "Check the labels before you train." in said
        captions = page.page.xpath("//*[@id='size-mismatch']//figcaption")
        assert ["In the dataset" in words(each) for each in captions] == [position == 0, position == 1]


@pytest.mark.parametrize(("declared", "box"), [((160, 80), ("cat", 16, 8, 120, 48)), ((40, 20), ("cat", 4, 2, 20, 12))])
def test_boxes_that_do_not_speak_for_the_picture_as_it_is(workspace, declared, box):
    workspace.labelled("good")
    workspace.labelled("a", [box], declared)
    workspace.build()
    assert "the picture is 80 × 40. Use --set validation.policy.size-mismatch=rescale" in str(workspace.findings())


def test_a_turned_picture_is_drawn_both_ways(workspace):
    upside_down = b"Exif\0\0II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\3\0\0\0"
    workspace.labelled("a").write_bytes(encoded(picture(1), exif=upside_down))
    workspace.config()
    _, page = build(workspace)
    assert lines(page, "image-rotated") == ["--set images.exif=upright", "--set images.exif=stored"]
    assert [boxes[0][:22] for boxes in drawn(page, "image-rotated")] == [
        "left:10.00%;top:10.00%",
        "left:50.00%;top:40.00%",
    ]


def test_copies_show_their_labels_and_which_is_kept_and_any_can_be_excluded(workspace):
    copies(workspace, {"a": [CAT], "b[1]": [CAT, CAT[:1] + DOG[1:], DOG], "it's, c": []})
    workspace.labelled("b1")
    workspace.labelled("unwanted")
    workspace.config(select={"exclude": "unwanted.jpg"})
    said, page = build(workspace)
    assert "Their labels differ. `skip` keeps a.jpg." in said
    assert "The labels disagree in 1 set of identical images." in said
    assert page.page.findtext(".//h1") == "Check the labels before you train"
    assert "Labels disagree" in page.text("image-duplicate")
    assert [
        words(each).partition(" To exclude")[0] for each in page.find("image-duplicate", "case")[0].iter("figcaption")
    ] == [
        "a.jpg train images · 1 box: 1 cat skip keeps this one",
        "b[1].jpg train images · 3 boxes: 2 cat, 1 dog skip leaves this one out",
        "it's, c.jpg train images · 0 boxes skip leaves this one out",
    ]
    offered = lines(page, "image-duplicate")
    build(workspace, "--set validation.policy.image-duplicate=skip")
    assert set(workspace.boxes()) == {"a.jpg", "b1.jpg"}
    build(workspace, *offered[1:])
    assert set(workspace.boxes()) == {"a.jpg", "b1.jpg"}
    _, page = build(workspace, offered[0], offered[2])
    assert set(workspace.boxes()) == {"b[1].jpg", "b1.jpg"}
    assert page.page.findtext(".//h1") == "Fit to train on"


@pytest.mark.parametrize(
    ("boxes", "differ"), [([DOG, ("cat", 9, 5, 40, 24)], False), ([DOG, ("cat", 12, 4, 40, 24)], True)]
)
def test_order_and_rounding_are_no_disagreement(workspace, boxes, differ):
    copies(workspace, {"a": [CAT, DOG], "b": boxes})
    workspace.build()
    assert ("Their labels differ." in str(workspace.findings())) == differ


def test_copies_that_are_not_shown_are_counted(workspace):
    copies(workspace, {str(number): [CAT] for number in range(9)})
    workspace.config()
    text = build(workspace)[1].text("image-duplicate")
    assert "6 of 9 copies are shown." in text
    assert "Download it as CSV" in text


def test_a_noted_fault_that_left_the_dataset_is_no_problem(workspace):
    copies(workspace, {"a": [CAT]})
    workspace.write("val/b.xml", voc_xml("b.jpg", [CAT]))
    workspace.write("images/b.jpg", (workspace.root / "images/a.jpg").read_bytes())
    workspace.labelled("c")
    workspace.labelled("rejected", [CAT, CAT, ("cat", 40, 4, 8, 24)])
    policy = {"image-duplicate": "skip", "box-duplicate": "note"}
    workspace.build(
        VOC | {"split": "train"}, VOC | {"annotations": "val", "split": "val"}, validation={"policy": policy}
    )
    assert {("split-leak", "note"), ("box-duplicate", "note")} <= {each[:2] for each in workspace.codes()}
    assert json.loads((workspace.out / "statistics.json").read_bytes())["verdict"] == "fit"


def test_coco_s_places_say_what_they_count(workspace):
    coco = json.loads(file_of("coco", {"a.jpg": [CAT]}))
    (image,), (box,) = coco["images"], coco["annotations"]
    coco["images"] += [image | {"id": "x:7", "file_name": "gone.jpg"}]
    coco["annotations"] += [box | {"id": 9}, box | {"id": 12, "image_id": 999}]
    workspace.write("labels/boxes.json", json.dumps(coco))
    workspace.image("images/a.jpg")
    workspace.config({"format": "coco", "annotations": "labels", "images": "images"})
    said, page = build(workspace)
    assert [(each["code"], each.get("at"), each["where"]) for each in workspace.findings()] == [
        ("annotation-unreadable", 12, "annotation id 12"),
        ("box-duplicate", 9, "annotation id 9"),
        ("image-missing", None, "image id x:7"),
    ]
    assert "a.jpg (labels/boxes.json, annotation id 9): " in said
    assert "labels/boxes.json image id x:7" in page.text("image-missing")


def test_the_first_screen_offers_no_setting_that_needs_a_look_at_the_pictures(workspace):
    copies(workspace, {"a": [], "b": [CAT]})
    workspace.config()
    said, page = build(workspace)
    assert "--set" not in page.text("problems")
    assert "exclude the wrong copy" in page.text("problems")
    assert "not by their labels" in said
    assert "--set validation.policy.image-duplicate=skip" in page.text("image-duplicate")

    workspace.labelled("c", declared_size=(160, 80))
    with pytest.raises(DataError):
        workspace.build(validation={"policy": {"size-mismatch": "fail"}})
    problems = Page((workspace.out / "_failed/report.html").read_bytes()).text("problems")
    assert "two ways" in problems
    assert "rescale" not in problems


def test_a_remedy_that_is_in_use_is_not_offered_again(workspace):
    workspace.labelled("good")
    workspace.labelled("a", [("cat", 40, 4, 8, 24)])
    workspace.config()
    swap = "--set validation.policy.box-inverted=swap"
    assert swap in build(workspace)[0]
    said, page = build(workspace, swap)
    assert "has a minimum above its maximum." in said
    assert swap not in said + page.text("box-inverted")


def test_a_trial_says_so_under_its_verdict(workspace):
    workspace.labelled("a")
    workspace.labelled("b")
    workspace.config()
    said, page = build(workspace, "--limit 1")
    warning = "This is a trial with --limit 1. The verdict says nothing of the images outside its sample."
    assert warning in said
    assert page.text("trial") == warning
    assert page.page.findtext(".//title").startswith("Trial: ")
    said, page = build(workspace)
    assert "trial" not in said.replace(str(workspace.root), "") + page.text("overview")


@pytest.mark.parametrize("theirs", ["findings.csv", "provenance.json"])
def test_the_footer_and_the_summary_name_only_the_side_files_that_are_ours(workspace, theirs):
    workspace.labelled("a", [CAT, CAT])
    workspace.write(f"out/{theirs}", "mine")
    workspace.config()
    said, page = build(workspace)
    for name in ("findings.csv", "provenance.json"):
        assert (name in words(page.page.find(".//footer"))) == (f"out/{name}" in said) == (name != theirs)
