import pytest

import boxwright
from boxwright.schemas.errors import ConfigError
from tests.annotations.writing import write
from tests.workspace import CAT, DOG


def shards(folder):
    return {path.name: path.read_bytes() for path in folder.glob("tfrecord/*.tfrecord")}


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
    assert sorted(shards(workspace.out)) == ["train-00000-of-00001.tfrecord", "val-00000-of-00001.tfrecord"]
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
