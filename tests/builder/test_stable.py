"""A stable dataset grows: ids, splits and untouched shards stay."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import boxwright
from boxwright import storage
from boxwright.builder import job
from boxwright.dataset.manifest import read_manifest
from boxwright.dataset.shards import Shards
from boxwright.dataset.verify import verify
from boxwright.pipelines.planning.stable import settings_digest
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Splits
from tests.workspace import CAT, DOG, VOC, encoded, picture, voc_xml

STABLE = {"stable": True, "records_per_shard": 4}
EVERY_FORMAT = {**STABLE, "formats": sorted(FORMATS.built_in)}
RELEASED = Path(__file__).parents[1] / "released/format_1"


def add(workspace, numbers, boxes=(CAT,), name="{}"):
    for number in numbers:
        workspace.labelled(name.format(number), boxes)


def remove(workspace, *filenames):
    for filename in filenames:
        (workspace.root / "annotations" / filename).with_suffix(".xml").unlink()
        (workspace.root / "images" / filename).unlink()


def places(folder, format=None):
    """Returns each record's id, split and shard, from the shards themselves."""
    shards = Shards(str(folder), read_manifest(str(folder)), format)
    return {
        (record.filename, *record.tile[:2]) if record.tile else record.filename: (
            record.source_id,
            entry.split,
            storage.name(entry.path),
        )
        for entry in shards.entries
        for record in shards.scan(entry)
    }


def checksums(folder):
    manifest = read_manifest(str(folder))
    return {file.path.removeprefix(manifest.prefix): file.crc32c for file in manifest.files}


def sizes(workspace):
    return {storage.name(file.path).partition(".")[0]: file.records for file in read_manifest(str(workspace.out)).files}


def notes(workspace, **sections):
    return " ".join(job.run(boxwright.load_config(workspace.config(**sections))).summary.notes)


def test_a_first_build_has_the_bytes_of_an_even_one_under_other_names(workspace):
    add(workspace, range(10))
    workspace.build(output=EVERY_FORMAT)
    workspace.build(output={**EVERY_FORMAT, "stable": False, "path": "even"})
    even = {path.replace("-of-00003", ""): crc for path, crc in checksums(workspace.root / "even").items()}
    assert checksums(workspace.out) == even
    assert "tfrecord/train-00002.tfrecord" in even
    assert read_manifest(str(workspace.out)).formats["tfrecord"]["patterns"] == {"train": "train-?????.tfrecord"}


@pytest.mark.parametrize("include", [[], ["rotation"]])
def test_new_images_of_a_new_class_leave_the_old_shards_alone_in_every_format(workspace, include):
    sections = {"output": EVERY_FORMAT, "objects": {"include": include}}
    add(workspace, range(8))
    manifest = workspace.build(**sections)
    before = places(workspace.out, "tfrecord")
    files = [workspace.out / file.path for file in (*manifest.files, *manifest.side_files) if "-0000" in file.path]
    inodes = {path: path.stat().st_ino for path in files if ".catalog" not in path.parts}
    add(workspace, range(8, 11), [DOG])
    assert workspace.build(**sections).labels == {"cat": 1, "dog": 2}
    assert {path: path.stat().st_ino for path in inodes} == inodes
    after = places(workspace.out, "tfrecord")
    assert before.items() <= after.items()
    assert {after[f"{number}.jpg"] for number in range(8, 11)} == {
        (number, "train", "train-00002.tfrecord") for number in (9, 10, 11)
    }
    assert verify(str(workspace.out)).problems == []
    for format in FORMATS.built_in:
        dataset = boxwright.open(workspace.out, format=format)
        assert Counter(dataset.classes[item.class_index[0]] for item in dataset) == {"cat": 8, "dog": 3}, format


def test_a_renamed_class_rewrites_the_shards_that_hold_it_or_list_it(workspace):
    output = {**STABLE, "formats": ["tfrecord", "parquet"], "records_per_shard": 1}
    add(workspace, [0])
    add(workspace, [1], [DOG])
    workspace.build(output=output)
    before, shard = checksums(workspace.out), places(workspace.out)["0.jpg"][2]
    workspace.build(output=output, labels={"rename": {"dog": "hound"}})
    assert [path for path, crc in checksums(workspace.out).items() if before[path] == crc] == [f"tfrecord/{shard}"]


def test_an_object_store_copies_untouched_shards_itself(workspace, bucket):
    output = {**STABLE, "formats": ["tfrecord", "yolo"], "path": bucket}
    add(workspace, range(8))
    workspace.build(output=output)
    before, uploads, create = checksums(bucket), [], storage.create
    add(workspace, [8])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "create", lambda path, **options: uploads.append(path) or create(path, **options))
        workspace.build(output=output)
    assert before.items() < checksums(bucket).items()
    sent = sorted(storage.name(path) for path in uploads if path.endswith((".tfrecord", ".jpg")))
    assert sent == ["000000000009.jpg", "train-00002.tfrecord"]
    assert verify(bucket).problems == []


def test_a_shard_that_was_damaged_on_a_store_is_not_copied(workspace, s3_bucket):
    add(workspace, range(4))
    manifest = workspace.build(output={**STABLE, "path": s3_bucket})
    path = f"{s3_bucket}/{manifest.files[0].path}"
    storage.write(path, storage.read(path)[::-1])
    add(workspace, [4])
    workspace.build(output={**STABLE, "path": s3_bucket})
    assert verify(s3_bucket).problems == []


def test_an_id_is_never_used_again_and_comes_back_with_its_image(workspace):
    add(workspace, range(5))
    workspace.build(output=STABLE)
    last = next(name for name, place in places(workspace.out).items() if place[0] == 5)
    remove(workspace, last)
    workspace.build(output=STABLE)
    shutil.rmtree(workspace.out / "_work")
    add(workspace, ["late"])
    workspace.build(output=STABLE)
    add(workspace, [Path(last).stem])
    workspace.build(output=STABLE)
    assert [places(workspace.out)[name][0] for name in (last, "late.jpg")] == [5, 6]


def test_a_trial_in_between_costs_no_id_and_no_split(workspace):
    splits = {"ratios": {"train": 0.5, "val": 0.5}, "method": "stratified"}
    add(workspace, range(9))
    workspace.build(output=STABLE, splits=splits)
    before = places(workspace.out)
    workspace.command("build", "build.yaml", "--limit", 2)
    workspace.build(output=STABLE, splits=splits)
    assert {name: place[:2] for name, place in places(workspace.out).items()} == {n: p[:2] for n, p in before.items()}


def test_the_ids_of_a_source_are_taken_only_while_they_are_unused(workspace):
    def build(**ids):
        images = [{"id": number, "file_name": f"{name}.jpg", "width": 80, "height": 40} for name, number in ids.items()]
        boxes = [{"id": number, "image_id": number, "category_id": 1, "bbox": [1, 1, 9, 9]} for number in ids.values()]
        document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "cat"}]}
        for name in ids:
            workspace.image(f"images/{name}.jpg")
        workspace.write("coco.json", json.dumps(document))
        workspace.build({"format": "coco", "annotations": "coco.json", "images": "images"}, output=STABLE)
        return {name[0]: place[0] for name, place in places(workspace.out).items()}

    assert build(a=10, b=70) == {"a": 10, "b": 70}
    assert build(a=1, c=30) == {"a": 10, "c": 30}
    assert build(a=1, c=2, d=70) == {"a": 10, "c": 30, "d": 71}


def test_a_source_with_a_new_name_keeps_the_ids_of_its_images(workspace):
    add(workspace, range(6))
    workspace.build(VOC | {"name": "week1"}, output=STABLE)
    before = places(workspace.out)
    workspace.build(VOC | {"name": "week2"}, output=STABLE)
    assert places(workspace.out) == before
    assert {item.source for item in boxwright.open(workspace.out)} == {"week2"}


def test_an_emptied_shard_leaves_a_gap_that_oneflow_does_not_see_and_new_images_fill(workspace):
    output = {**STABLE, "formats": ["tfrecord", "ofrecord"], "records_per_shard": 2}
    add(workspace, range(8))
    workspace.build(output=output)
    remove(workspace, *(name for name, place in places(workspace.out).items() if "00001" in place[2]))
    before, manifest = places(workspace.out), workspace.build(output=output)
    assert manifest.stable.shards == {"train": (0, 2, 3)}
    assert places(workspace.out).items() < before.items()
    assert sorted(path.name for path in workspace.out.glob("ofrecord/train/*")) == ["part-0", "part-1", "part-2"]
    assert manifest.formats["ofrecord"]["splits"]["train"]["data_part_num"] == 3
    assert list(places(workspace.out, "ofrecord")) == list(places(workspace.out))
    add(workspace, [8])
    assert workspace.build(output=output).stable.shards == {"train": (0, 1, 2, 3)}
    assert verify(str(workspace.out)).problems == []


def test_uneven_shards_are_reported_and_evened_out_with_the_same_ids(workspace):
    add(workspace, range(16))
    assert "uneven" not in notes(workspace, output=STABLE)
    remove(workspace, *(name for name, place in places(workspace.out).items() if place[0] % 4))
    said = notes(workspace, output=STABLE)
    assert "'train' has 4 shards of 1 to 1 records, where about 4 each are wanted" in said
    ids = {name: place[0] for name, place in places(workspace.out).items()}
    workspace.command("build", "build.yaml", *said[said.index("--set") :].split())
    assert sizes(workspace) == {"train-00000": 4}
    assert {name: place[0] for name, place in places(workspace.out).items()} == ids
    assert "uneven" not in notes(workspace, output=STABLE)


def test_rebalancing_needs_a_stable_dataset(workspace):
    add(workspace, [0])
    with pytest.raises(boxwright.ConfigError, match=r"--set output\.stable=true"):
        workspace.build(output={"rebalance": True})


@pytest.mark.parametrize("rebalance", [False, True])
def test_the_same_data_again_is_up_to_date(workspace, rebalance):
    config = boxwright.load_config
    sections = {"output": {**STABLE, "rebalance": rebalance}, "splits": {"ratios": {"train": 0.5, "val": 0.5}}}
    for numbers in (range(5), range(5, 8)):
        add(workspace, numbers)
        assert [job.run(config(workspace.config(**sections))).unchanged for _ in range(2)] == [False, True]


@pytest.mark.parametrize("catalog", ["kept", "deleted"])
def test_it_is_switched_on_over_an_even_dataset(workspace, catalog):
    splits = {"ratios": {"train": 0.5, "val": 0.5}, "method": "stratified"}
    add(workspace, range(10))
    workspace.build(output={"records_per_shard": 4}, splits=splits)
    before = {name: (*place[:2], place[2].replace("-of-00002", "")) for name, place in places(workspace.out).items()}
    if catalog == "deleted":
        shutil.rmtree(workspace.out / ".catalog")
    add(workspace, range(10, 20))
    workspace.build(output=STABLE, splits=splits)
    assert before.items() < places(workspace.out).items()
    assert "Without --set output.stable=true its ids are not kept" in notes(workspace, splits=splits)


def test_it_is_switched_on_over_a_released_dataset(workspace):
    shutil.copytree(RELEASED / "dataset", workspace.out)
    before = places(workspace.out)
    shutil.copytree(RELEASED / "images", workspace.root / "images")
    name = next(iter(boxwright.open(workspace.out))).source
    for filename in before:
        workspace.write(f"annotations/{Path(filename).stem}.xml", voc_xml(filename, [], (0, 0)))
    add(workspace, ["new"])
    workspace.build(VOC | {"name": name}, output=STABLE)
    ids = {name: place[0] for name, place in places(workspace.out).items()}
    assert ids == {name: place[0] for name, place in before.items()} | {"new.jpg": 15}


def test_records_that_nothing_tells_of_any_more_get_unused_ids_and_a_note(workspace):
    add(workspace, range(8))
    workspace.build(output=STABLE)
    before = places(workspace.out)
    for path in ("tfrecord/train-00001.tfrecord", ".catalog/train-00001", ".catalog/train-00000"):
        workspace.write(f"out/{path}", "damaged")
    assert "are damaged ('train-00001')" in notes(workspace, output=STABLE)
    after = places(workspace.out)
    assert sorted(place[0] for place in after.values()) == [1, 2, 3, 4, 9, 10, 11, 12]
    assert len(before.items() & after.items()) == 4
    assert not (workspace.out / "changes.jsonl").exists()


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        ({"ratios": {"train": 0.75, "val": 0.25}, "method": "stratified"}, {"train": 9, "val": 3}),
        ({"folds": 3}, {"fold0": 4, "fold1": 4, "fold2": 4}),
    ],
)
def test_one_image_a_week_moves_no_other_and_keeps_the_ratios(workspace, splits, expected):
    add(workspace, range(7))
    before = {}
    for number in range(7, 12):
        add(workspace, [number])
        manifest = workspace.build(output=STABLE, splits=splits)
        assert before.items() <= (before := places(workspace.out)).items()
    assert {name: split.images for name, split in manifest.splits.items()} == expected


def test_new_frames_and_copies_join_the_split_of_the_old_ones(workspace):
    splits = {"ratios": {"train": 0.5, "val": 0.5}, "method": "stratified", "group_by": r"^v\d"}
    add(workspace, range(4), name="v{}-0")
    workspace.build(output=STABLE, splits=splits)
    before = {name[:2]: place[1] for name, place in places(workspace.out).items()}
    scored = next(video for video, split in before.items() if split == "val")
    add(workspace, range(1, 5), name=scored + "-{}")
    workspace.labelled("copy").write_bytes((workspace.root / f"images/{scored}-0.jpg").read_bytes())
    workspace.build(output=STABLE, splits=splits, validation={"policy": {"image-duplicate": "note"}})
    assert {(name[:2], place[1]) for name, place in places(workspace.out).items()} == {*before.items(), ("co", "val")}


def test_a_split_outlives_new_pixels_but_not_new_settings_or_a_declaration(workspace):
    def build(source=VOC, **splits):
        workspace.build(source, output=STABLE, splits={"ratios": {"train": 0.5, "val": 0.5}, **splits})
        return {name: place[:2] for name, place in places(workspace.out).items()}

    add(workspace, range(12))
    first = build()
    for number in range(12):
        workspace.write(f"images/{number}.jpg", encoded(picture(number)))
    assert build() == first
    assert build(VOC | {"split": "test"}) == {name: (number, "test") for name, (number, _) in first.items()}
    reseeded = build(seed=1)
    workspace.build(output={"path": "clean"}, splits={"ratios": {"train": 0.5, "val": 0.5}, "seed": 1})
    assert reseeded == {name: (first[name][0], place[1]) for name, place in places(workspace.root / "clean").items()}


def test_tiles_keep_their_ids_and_shards(workspace):
    sections = {"output": STABLE, "tiles": {"size": 40, "overlap": 0, "empty": 1}, "splits": {"folds": 2}}
    add(workspace, range(4), [("cat", 4, 4, 20, 20)])
    workspace.build(**sections)
    before = places(workspace.out)
    add(workspace, range(4, 6), [("cat", 4, 4, 20, 20)])
    workspace.build(**sections)
    after = places(workspace.out)
    assert (len(before), sorted(place[0] for place in after.values())) == (8, list(range(1, 13)))
    assert before.items() < after.items()


def test_images_that_move_to_another_folder_keep_their_ids_and_splits(workspace):
    def build(folder):
        source = {"format": "voc", "annotations": "set", "images": folder, "name": "farm"}
        workspace.build(source, output=STABLE, splits={"folds": 3})
        return places(workspace.out)

    def label(week, numbers):
        for number in numbers:
            workspace.image(f"set/{week}/{number}.jpg")
            workspace.write(f"set/{week}/{number}.xml", voc_xml(f"{number}.jpg", [CAT]))

    label("week1", range(6))
    before = build("set/week1")
    label("week2", range(6))
    after = build("set")
    assert {name: after[f"week1/{name}"] for name in before} == before
    assert sorted(place[0] for place in after.values()) == list(range(1, 13))
    changes = map(json.loads, (workspace.out / "changes.jsonl").read_bytes().splitlines())
    assert Counter(change["change"] for change in changes) == {"removed": 6, "added": 12}


def test_copies_with_one_name_do_not_swap_ids_when_their_source_is_renamed(workspace):
    for folder in "abcd":
        workspace.write(f"set/{folder}/x.jpg", encoded(picture(0)))
        workspace.write(f"set/{folder}/x.xml", voc_xml("x.jpg", [CAT]))
    seen = []
    for name in ("week1", "week2"):
        workspace.build({"format": "voc", "annotations": "set", "images": "set", "name": name}, output=STABLE)
        seen.append(places(workspace.out))
    assert (len(seen[0]), seen[0]) == (4, seen[1])


def test_a_copy_without_its_hidden_files_keeps_the_splits_until_the_settings_change(workspace):
    def build(path="out", **splits):
        shutil.rmtree(workspace.out / ".catalog", ignore_errors=True)
        workspace.build(output={**STABLE, "path": path}, splits={"ratios": {"train": 0.5, "val": 0.5}, **splits})
        return {name: place[1] for name, place in places(workspace.root / path).items()}

    add(workspace, range(12))
    first = build()
    for number in range(12):
        workspace.write(f"images/{number}.jpg", encoded(picture(number)))
    assert build() == first != build("by_hash")
    assert build(method="stratified") == build("clean", method="stratified") != first


def test_ratios_split_a_dataset_with_no_catalog_that_had_none(workspace):
    add(workspace, range(8))
    workspace.build()
    shutil.rmtree(workspace.out / ".catalog")
    manifest = workspace.build(output=STABLE, splits={"ratios": {"train": 0.75, "val": 0.25}, "method": "stratified"})
    assert {name: split.images for name, split in manifest.splits.items()} == {"train": 6, "val": 2}


def test_a_setting_that_a_later_release_adds_moves_no_image():
    class LaterSplits(Splits, frozen=True):
        added: bool = False

    assert settings_digest(LaterSplits(seed=1)) == settings_digest(Splits(seed=1))
    assert settings_digest(LaterSplits(seed=1, added=True)) != settings_digest(Splits(seed=1))


def test_without_the_list_of_removed_records_the_changes_are_still_known(workspace):
    add(workspace, range(3))
    workspace.build(output=STABLE)
    remove(workspace, "0.jpg")
    workspace.build(output=STABLE)
    (workspace.out / ".catalog/removed").unlink()
    add(workspace, [0])
    assert "images that were removed get new ids" in notes(workspace, output=STABLE)
    assert json.loads((workspace.out / "changes.jsonl").read_bytes())["change"] == "added"
    assert places(workspace.out)["0.jpg"][0] == 4
