"""Choosing what goes in, in whole builds."""

import json
import shlex
from collections import Counter

import lxml.html
import pytest
import yaml

import boxwright
from boxwright.builder.config.load import load_config
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.remedies import SETTING
from tests.workspace import CAT, DOG, VOC, voc_xml

KING = ("king", *CAT[1:])


def many(workspace, **counts):
    for name, count in counts.items():
        for number in range(count):
            workspace.labelled(f"{name}_{number}", {"cat": [CAT], "dog": [DOG], "empty": []}[name])


def pasted(output):
    return [word for remedy in SETTING.findall(output) for word in shlex.split(remedy)]


def splits_of(workspace):
    return {item.filename[:-4]: item.split for item in boxwright.open(workspace.out)}


def coco(workspace, name, classes, image):
    categories = [{"id": id, "name": name} for id, name in classes.items()]
    boxes = [{"id": id, "image_id": 1, "category_id": id, "bbox": [8, 4, 10 + id, 20]} for id in classes]
    images = [{"id": 1, "file_name": image, "width": 80, "height": 40}]
    workspace.image(f"images/{image}")
    workspace.write(name, json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    return {"format": "coco", "annotations": name, "images": "images"}


@pytest.fixture
def games(workspace):
    for folder, boxes in (("cards", [KING]), ("chess", [KING, DOG])):
        workspace.image(f"{folder}/images/1.jpg")
        workspace.write(f"{folder}/labels/1.xml", voc_xml("1.jpg", boxes))
    return workspace


def test_several_datasets_are_merged_and_a_shared_class_is_pointed_out(games):
    output = games.command("build", "cards", "chess", "cards/labels", "-o", "out")
    assert "Built 2 records" in output
    assert "merged from several sources: 'king'. If 'king' is another thing in 'chess', use" in output
    table = lxml.html.fromstring((games.out / "report.html").read_bytes()).get_element_by_id("sources")
    rows = [[cell.text_content().strip() for cell in row] for row in table.iter("tr")]
    assert rows == [["Class", "cards", "chess"], ["king", "1", "1"], ["dog", "–", "1"]]

    assert "merged" not in games.command("build", "cards", "chess", "-o", "apart", *pasted(output))
    statistics = json.loads((games.root / "apart/statistics.json").read_bytes())
    assert statistics["source_classes"] == {"cards": {"king": 1}, "chess": {"chess-king": 1, "dog": 1}}


def test_init_takes_several_datasets_and_a_config_stands_alone(games):
    games.write("lists/bad.txt", "images-2/1.jpg")
    games.command(
        "init",
        "cards",
        "chess",
        "-o",
        "configs/build.yaml",
        "--set",
        "select.exclude=lists/bad.txt",
        "--set",
        "sources.0.labels.rename.king=card",
    )
    assert boxwright.build(games.root / "configs/build.yaml").labels == {"card": 1}
    with pytest.raises(ConfigError, match="is a config, which must be given alone"):
        games.command("build", "cards", "configs/build.yaml")


def test_a_sources_labels_come_before_the_top_level_ones_and_keep_its_ids(workspace):
    first = coco(workspace, "a.json", {3: "king", 7: "ace"}, "a.jpg") | {"labels": {"keep": ["king"]}}
    second = coco(workspace, "b.json", {5: "king", 7: "pawn"}, "b.jpg") | {"labels": {"rename": {"king": "k"}}}
    manifest = workspace.build(first, second, labels={"rename": {"k": "chess king"}})
    assert manifest.labels == {"king": 3, "chess king": 5, "pawn": 7}
    classes = {name: [box[0] for box in boxes] for name, boxes in workspace.boxes().items()}
    assert classes == {"a.jpg": ["king"], "b.jpg": ["chess king", "pawn"]}


def test_a_class_that_its_only_source_renames_keeps_its_id_on_a_rebuild(workspace):
    workspace.labelled("a", [CAT, DOG])
    workspace.build()
    assert workspace.build(VOC | {"labels": {"rename": {"cat": "lion"}}}).labels == {"lion": 1, "dog": 2}


def test_every_image_that_is_left_out_has_one_reason(workspace):
    many(workspace, cat=12, dog=2, empty=9)
    workspace.write("images/cat_0.jpg", b"damaged")
    workspace.write("images/cat_1.jpg", b"damaged, and excluded before anyone looks")
    workspace.write("bad.txt", "\ufeffCAT_1.JPG\r\n\r\n.\\cat_2.jpg\r\ncat_99.jpg\r\n")
    select = {"include": ["cat*", "dog*", "empty_[0-7].jpg"], "exclude": "bad.txt", "max_negatives": 0.25, "sample": 8}
    output = workspace.command("build", workspace.config(labels={"ignore": ["dog"]}, select=select))
    manifest = json.loads((workspace.out / "manifest.json").read_bytes())
    assert manifest["images"] == {"read": 23, "written": 8, "rejected": 1, "skipped": 14}
    reasons = {"select.max_negatives": 5, "select.sample": 4, "image-emptied": 2, "select.exclude": 2}
    assert manifest["left_out"] == reasons | {"image-corrupt": 1, "select.include": 1}
    assert Counter(name[:3] for name in workspace.items()) == {"cat": 6, "emp": 2}
    assert "Left out: 5 select.max_negatives, 4 select.sample, 2 image-emptied," in output
    assert "`select.exclude`: no image matches 'cat_99.jpg' in 'bad.txt'." in output


def test_filters_apply_to_missing_and_unannotated_images(workspace):
    for name in ("day/a", "day/lost", "night/b", "night/lost"):
        workspace.write(f"annotations/{name}.xml", voc_xml(f"{name.partition('/')[2]}.jpg", [CAT]))
    for name in ("day/a", "day/stray", "night/b", "night/stray"):
        workspace.image(f"images/{name}.jpg")
    workspace.write("day.csv", "why;file\nsunny;day/a.jpg\nday\n")
    manifest = workspace.build(select={"include": "day.csv"}, validation={"policy": {"image-unannotated": "reject"}})
    assert manifest.left_out == {"select.include": 2, "image-missing": 1, "image-unannotated": 1}


def test_a_sample_is_exact_beside_skipped_copies_and_has_the_ids_of_the_whole_set(workspace):
    many(workspace, cat=12, empty=4)
    workspace.labelled("only", [("bird", *CAT[1:])])
    for number in range(1, 7):
        workspace.write(f"images/cat_{number}.jpg", (workspace.root / "images/cat_0.jpg").read_bytes())
    validation = {"policy": {"image-duplicate": "skip"}}
    manifest = workspace.build(select={"max_negatives": 0.125, "sample": 8}, validation=validation)
    assert manifest.left_out == {"image-duplicate": 6, "select.max_negatives": 3}
    trial = workspace.build(select={"sample": 1}, output={"path": "trial"})
    assert trial.labels == manifest.labels == {"bird": 1, "cat": 2}


def test_a_filter_does_not_dilute_the_share_of_rejected_images_but_a_sample_counts_all(workspace):
    many(workspace, cat=2, dog=8)
    workspace.write("images/cat_0.jpg", b"damaged")
    assert workspace.build(select={"sample": 1}, validation={"max_rejected": 0.2}).images.written == 1
    with pytest.raises(boxwright.DataError, match=r"1 of 2 wanted images \(50.0%\)"):
        workspace.build(select={"exclude": ["dog*"]}, validation={"max_rejected": 0.2})


def test_small_boxes_are_judged_after_shrinking_and_leave_no_false_background(workspace):
    exact, small = ("dog", 10, 10, 18, 30), ("dog", 50, 10, 70, 17)
    workspace.labelled("a", [exact, small])
    workspace.labelled("b", [small])
    manifest = workspace.build(select={"min_box_side": 4}, images={"max_side": 40}, validation={"max_rejected": 0})
    assert workspace.boxes() == {"a.jpg": [("dog", 5, 5, 9, 15)]}
    assert (manifest.findings["box-small"], manifest.left_out) == (2, {"image-emptied": 1})
    assert "is 10 × 3.5 px in the written picture, with a side below 4" in str(workspace.findings())


@pytest.mark.parametrize(("max_side", "warns"), [(40, True), (79, False)])
def test_shrinking_that_leaves_tiny_boxes_is_pointed_out(workspace, max_side, warns):
    workspace.labelled("a", [CAT, ("dog", 50, 10, 56, 30)])
    output = workspace.command("build", workspace.config(images={"max_side": max_side}))
    assert ("After shrinking, 1 of 2 boxes have a side under 8 pixels" in output) == warns
    assert ("--set tiles.size=40" in output) == warns


def test_limit_and_split_point_to_what_was_wanted(workspace):
    many(workspace, cat=4, dog=8)
    config = workspace.config(VOC | {"split": "test"}, labels={"keep": ["cat"]}, splits={"method": "stratified"})
    split = "--split", "train=0.5,val=0.5"
    output = workspace.command("build", config, "--limit", 10, *split)
    assert pasted(output)[-4:] == ["--set", "select.sample=10", "--set", "splits.declared=ignore"]
    assert "is empty" not in workspace.command("build", config, *split, *pasted(output)[-4:])
    assert Counter(splits_of(workspace).values()) == {"train": 2, "val": 2}


def test_folds_are_even_and_keep_the_test_split_groups_and_copies(workspace):
    many(workspace, cat=14, dog=6)
    workspace.write("images/dog_0.jpg", (workspace.root / "images/cat_0.jpg").read_bytes())
    workspace.image("images/held.jpg")
    workspace.write("test/held.xml", voc_xml("held.jpg", [CAT]))
    sources = VOC | {"split": "val"}, VOC | {"annotations": "test", "split": "test"}
    sections = {"splits": {"folds": 3, "group_by": "cat_[01](?=\\.)|(cat_1)."}, "output": {"formats": ["yolo"]}}
    output = workspace.command("build", workspace.config(*sources, **sections))
    splits = splits_of(workspace)
    assert sorted(Counter(splits.values()).items(), key=lambda pair: pair[1])[0] == ("test", 1)
    assert sorted(Counter(splits.values()).values()) == [1, 6, 7, 7]
    assert Counter(split for name, split in splits.items() if "dog" in name) == {"fold0": 2, "fold1": 2, "fold2": 2}
    assert splits["cat_0"] == splits["dog_0"]
    assert len({splits[f"cat_1{number}"] for number in range(4)}) == 1
    assert "Ultralytics will refuse" not in output
    assert "is empty" not in output
    assert yaml.safe_load((workspace.out / "yolo/data-fold1.yaml").read_bytes()) == {
        "train": ["images/fold0", "images/fold2"],
        "val": "images/fold1",
        "test": "images/test",
        "names": {0: "cat", 1: "dog"},
    }
    together = [item.split for item in boxwright.open(workspace.out, split=["FOLD2", "fold0", "fold2"])]
    assert together == sorted((split for split in splits.values() if split in ("fold0", "fold2")), reverse=True)
    workspace.command("verify", "out")


def test_selection_and_folds_are_the_same_on_other_workers(workspace):
    many(workspace, cat=10, dog=5, empty=6)
    sections = {"select": {"max_negatives": 0.2, "sample": 0.8, "exclude": ["cat_1.jpg"]}, "splits": {"folds": 4}}
    assert workspace.build(**sections).images.written == 14
    workspace.build(**sections, runner={"processes": True, "workers": 5}, output={"path": "processes"})
    assert workspace.snapshot("processes") == workspace.snapshot()


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"splits": {"folds": 3, "ratios": {"train": 1}}}, "--set splits.ratios=null"),
        ({"splits": {"folds": 1}}, "must be at least 2"),
        ({"select": {"sample": 0}}, "select.sample cannot be 0"),
        ({"select": {"sample": 2.5}}, "select.sample cannot be 2.5"),
        ({"select": {"include": "gone.txt"}}, "select.include: There is no file"),
        ({"sources": [VOC | {"labels": {"keep": ["a"], "ignore": ["b"]}}]}, "--set sources.labels.keep=null"),
        ({"validation": {"similar": False, "policy": {"split-leak-similar": "fail"}}}, "would never apply"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_the_run(workspace, sections, message):
    workspace.labelled("a")
    with pytest.raises(ConfigError, match=message):
        load_config(workspace.config(**sections))
