import json

import pytest

import boxwright
from boxwright.builder.config import shape_survey
from boxwright.schemas.errors import ConfigError
from tests.annotations.writing import write
from tests.workspace import CAT, DOG


def shards(folder):
    """Drops the number of shards from the names, as the stable dataset of an `init` config has none."""
    return {path.name.replace("-of-00001", ""): path.read_bytes() for path in folder.glob("tfrecord/*.tfrecord")}


@pytest.mark.posix  # Windows allows no colon or quote in a name.
def test_the_config_builds_the_same_bytes_after_a_move(workspace):
    dataset = workspace.root / 'old/my: "pets" #1'
    for split, boxes in (("train", [CAT]), ("valid", [DOG])):
        workspace.image(f"{dataset}/{split}/a.jpg")
        write(workspace, f"{dataset}/{split}", "coco", {"a.jpg": boxes})
    workspace.command("build", dataset, "-o", workspace.out)
    assert "Found coco" in workspace.command("init", dataset, "-o", workspace.root / "old/conf/build.yaml")
    moved = (workspace.root / "old").rename(workspace.root / "new")
    boxwright.build(moved / "conf/build.yaml")
    assert sorted(shards(workspace.out)) == ["train-00000.tfrecord", "val-00000.tfrecord"]
    assert shards(moved / "conf/out") == shards(workspace.out)


def test_one_set_of_annotations_takes_its_splits_from_the_images_folders(workspace):
    for name in ("train/a.jpg", "valid/b.jpg"):
        workspace.image(f"set/images/{name}")
    write(workspace, "set", "csv", {"a.jpg": [CAT], "b.jpg": [DOG]})
    workspace.command("build", workspace.root / "set", "-o", workspace.root / "direct")
    workspace.command("init", workspace.root / "set", "-o", workspace.root / "build.yaml")
    boxwright.build(workspace.root / "build.yaml")
    assert [item.filename for item in boxwright.open(workspace.out, split="val")] == ["valid/b.jpg"]
    assert shards(workspace.root / "direct") == shards(workspace.out)


def test_every_commented_setting_is_valid(workspace):
    workspace.labelled("a")
    config = workspace.root / "build.yaml"
    workspace.command("init", workspace.root, "-o", config)
    lines = config.read_text().splitlines()[1:]
    config.write_text("\n".join(line.replace("# ", "", line.lstrip().startswith("#")) for line in lines))
    loaded = boxwright.load_config(config)
    assert loaded.labels.rename == {"Dog": "dog"}
    assert loaded.splits.ratios == {"train": 0.8, "val": 0.2}


def test_an_existing_file_is_left_alone(workspace):
    workspace.labelled("a")
    mine = workspace.write("build.yaml", "mine")
    with pytest.raises(ConfigError, match="there already"):
        workspace.command("init", workspace.root, "-o", mine)
    assert mine.read_text() == "mine"


OUTLINE = {"segmentation": [[8, 4, 40, 4, 40, 24]]}
NOSE = {"keypoints": [10, 10, 2]}


def init_coco(workspace, objects, *arguments):
    """Returns the text of the config for a COCO file with these objects, and what it includes."""
    workspace.image("set/a.jpg")
    box = {"image_id": 1, "category_id": 1, "bbox": [8, 4, 32, 20]}
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [box | {"id": number} | shapes for number, shapes in enumerate(objects)],
        "categories": [{"id": 1, "name": "cat", "keypoints": ["nose"]}],
    }
    workspace.write("set/instances.json", json.dumps(document))
    workspace.command("init", workspace.root / "set", "-o", config := workspace.root / "build.yaml", *arguments)
    return config.read_text(), boxwright.load_config(config).objects.include


def test_shapes_that_every_object_has_are_included(workspace):
    text, include = init_coco(workspace, [OUTLINE | NOSE, OUTLINE])
    assert include == ("masks",)
    assert "    - masks  # Found on 2 of 2 objects.\n    # - keypoints  # Found on 1 of 2 objects.\n" in text


def test_shapes_that_some_objects_lack_are_a_comment_that_works(workspace):
    text, include = init_coco(workspace, [OUTLINE, {"segmentation": []}])
    assert include == ()
    (section,) = (part for part in text.split("\n\n") if part.startswith("# objects:"))
    uncommented = text.replace(section, "\n".join(line.removeprefix("# ") for line in section.splitlines()))
    assert boxwright.load_config(workspace.write("build.yaml", uncommented)).objects.include == ("masks",)


def test_boxes_alone_get_no_such_section(workspace):
    assert "objects:" not in init_coco(workspace, [{"segmentation": []}])[0]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [(("--include", "keypoints,rotation"), ("keypoints", "rotation")), (("--set", "objects.include=[]"), ())],
)
def test_the_caller_s_choice_of_shapes_stands(workspace, arguments, expected):
    text, include = init_coco(workspace, [OUTLINE | NOSE], *arguments)
    assert include == expected
    assert "- masks  # Found on 1 of 1 object." in text


def test_the_config_says_if_only_a_sample_was_seen(workspace, monkeypatch):
    monkeypatch.setattr(shape_survey, "MOST_OBJECTS", 2)
    text, include = init_coco(workspace, [OUTLINE, OUTLINE, {}])
    assert include == ("masks",)
    assert "Found on 2 of 2 objects in a sample." in text
