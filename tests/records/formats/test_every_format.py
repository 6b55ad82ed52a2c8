"""What every record format must do."""

import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import boxwright
from boxwright.dataset.shards import Shards
from boxwright.imaging.pictures import open_picture
from boxwright.records.folder import FormatFolder, checksum
from boxwright.records.format import Shard
from boxwright.records.locate import read_alone
from boxwright.records.registry import FORMATS
from boxwright.schemas.errors import BoxwrightError, DataError, StorageError
from boxwright.schemas.objects import CheckedBox
from tests.records.samples import ALL_FORMATS, CAT, LABELS, numbered_shards, record, write_dataset

every_format = pytest.mark.parametrize("name", ALL_FORMATS)


def stored(records):
    return [replace(one, origin=None) for one in records]


def read_back(folder, manifest, name):
    shards = Shards(str(folder), manifest, name)
    return [one for entry in shards.entries for one in shards.scan(entry)]


@every_format
def test_an_item_is_the_same_whatever_the_format(sample, name):
    train = pickle.loads(pickle.dumps(boxwright.open(sample.out, "train", name)))
    assert len(train) == 4
    for items in (list(train), [train[index] for index in (3, 2, 1, 0)][::-1]):
        assert [(item.source, item.filename, item.source_id) for item in items] == [
            ("farm", "a.jpg", 11),
            ("farm", "A.jpg", 0),
            ("zoo", "a.jpg", 13),
            ("farm", "../猫.1.png", 14),
        ]
        both, empty = items[:2]
        assert both.boxes.tolist() == [[10, 5, 40, 30], [20, 0, 80, 40]]
        assert (both.labels.tolist(), both.class_index.tolist(), both.area.tolist()) == ([4, 300], [0, 2], [750, 99.5])
        assert both.difficult.tolist() == both.truncated.tolist() == [True, False]
        assert both.crowd.tolist() == both.group_of.tolist() == both.occluded.tolist() == [False, True]
        assert (both.split, both.width, both.height, both.image.shape) == ("train", 80, 40, (40, 80, 3))
        assert np.array_equal(both.image, open_picture(sample.train[0].image))
        assert (empty.boxes.shape, empty.boxes.dtype, empty.labels.dtype) == ((0, 4), np.float32, np.int64)
    assert pickle.loads(pickle.dumps(train))[0].source_id == 11  # Now with shards open.


@every_format
def test_every_field_comes_back_exactly(tmp_path, name):
    """With corners that are no round numbers, slivers, and each flag on its own."""
    draw = random.Random(0)

    def box(number):
        xs, ys = (sorted(np.float32([draw.random(), draw.random()]).tolist()) for _ in "xy")
        return CheckedBox("007", xs[0], ys[0], xs[1], ys[1], 0.5, *(number % 5 == flag for flag in range(5)))

    sliver = replace(CAT, xmin=0.5, xmax=float(np.nextafter(np.float32(0.5), np.float32(1))))
    records = [record(tmp_path, 1, "a.jpg", (sliver, *map(box, range(300))), size=(997, 13))]
    manifest = write_dataset(tmp_path / "out", {"my split+1.0": [records]}, [name])
    assert read_back(tmp_path / "out", manifest, name) == stored(records)


@every_format
def test_any_class_name_comes_back(tmp_path, name):
    names = ["no", "1.10", "~", "a: b # c", "- [x]", "a\nb", "a\0b", "a\x85\u2028b", "🐈", "'", "x " * 99 + "y"]
    records = [record(tmp_path, 1, "a\n\u2028.jpg", tuple(replace(CAT, label=label) for label in names))]
    labels = {label: (1 << 40) + number for number, label in enumerate(names)}
    manifest = write_dataset(tmp_path / "out", {"träin": [records]}, [name], labels=labels)
    assert read_back(tmp_path / "out", manifest, name) == stored(records)


@pytest.mark.parametrize("name", [name for name in ALL_FORMATS if name != "ofrecord"])
def test_png_and_gray_images_are_kept_and_read_as_rgb(tmp_path, name):
    records = [record(tmp_path, 1, "a.jpg", kind="PNG", mode="RGBA"), record(tmp_path, 2, "a.png", mode="L")]
    manifest = write_dataset(tmp_path / "out", {"train": [records]}, [name])
    assert read_back(tmp_path / "out", manifest, name) == stored(records)
    for item, one in zip(boxwright.open(tmp_path / "out"), records, strict=True):
        assert np.array_equal(item.image, open_picture(one.image).convert("RGB"))


@every_format
def test_threads_read_at_random_and_scans_start_anywhere(tmp_path, name):
    manifest = write_dataset(tmp_path / "out", numbered_shards(tmp_path, [103, 2]), [name])  # More than one batch.
    dataset, order = boxwright.open(tmp_path / "out"), random.Random(0).sample(range(105), 105)
    with ThreadPoolExecutor(4) as pool:
        assert [item.source_id for item in pool.map(dataset.__getitem__, order)] == order
    shards = Shards(str(tmp_path / "out"), manifest)
    assert [one.source_id for one in shards.scan(shards.entries[0], 98)] == [98, 99, 100, 101, 102]


@every_format
def test_the_same_records_give_the_same_files_and_all_are_listed(sample, tmp_path, name):
    write_dataset(tmp_path, sample.splits, [name])
    manifest = write_dataset(tmp_path, sample.splits, [name])  # A second attempt finds the first one's files.
    listed = {entry.path: (entry.bytes, int(entry.crc32c, 16)) for entry in manifest.every_file(str(tmp_path))}
    for root in (tmp_path, sample.out):
        files = [path for path in (root / name).rglob("*") if path.is_file()]
        assert {path.relative_to(root).as_posix(): checksum(str(path)) for path in files} == listed


@every_format
def test_patterns_keep_splits_apart(tmp_path, name):
    splits = {"train": [[record(tmp_path, 1, "a")]], "train-2": [[record(tmp_path, 2, "b")]], "val": []}
    patterns = write_dataset(tmp_path / "out", splits, [name]).formats[name]["patterns"]
    assert list(patterns) == ["train", "train-2"]
    if name != "lance":  # Its splits share one dataset.
        (first,), (second,) = ((tmp_path / "out" / name).glob(pattern) for pattern in patterns.values())
        assert first != second


@every_format
def test_a_failed_writer_leaves_no_shard(tmp_path, name):
    folder = FormatFolder(str(tmp_path / "out"), name)

    def fail_halfway():
        with FORMATS[name](LABELS, {}).writer(folder, Shard("train", 0, 1, 2)) as add:
            add(record(tmp_path, 1, "a.jpg"))
            raise KeyError

    with pytest.raises(KeyError):
        fail_halfway()
    assert not any(entry.records for entry in folder.close("task"))
    assert not list(tmp_path.rglob(".partial*"))


@pytest.mark.parametrize("name", ["coco", "yolo"])
def test_an_image_that_cannot_be_written_fails_its_shard(tmp_path, name):
    (tmp_path / name / "images/train/000000000001.jpg").mkdir(parents=True)
    with pytest.raises(StorageError, match=r"Cannot write .*000000000001"):
        write_dataset(tmp_path, numbered_shards(tmp_path, [2]), [name])
    assert not list(tmp_path.rglob("*.jsonl"))


@every_format
@pytest.mark.parametrize("damage", ["cut", "emptied", "garbled", "gone"])
def test_a_damaged_shard_is_named(sample, tmp_path, name, damage):
    manifest = write_dataset(tmp_path, sample.splits, [name])
    path = tmp_path / manifest.files[0].path
    data = path.read_bytes()
    path.unlink()
    if damage != "gone":
        path.write_bytes({"cut": data[: len(data) // 3], "emptied": b"", "garbled": data[::-1]}[damage])
    for read in (list, lambda dataset: dataset[1]):
        with pytest.raises(BoxwrightError, match=path.name):
            read(boxwright.open(tmp_path))


@every_format
def test_a_wrong_count_is_a_problem(sample, name):
    shards = Shards(str(sample.out), sample.manifest, name)
    entry = shards.entries[0]
    assert list(shards.problems(entry)) == []
    for wrong in (replace(entry, records=1), replace(entry, records=3)):
        (problem,) = shards.problems(wrong)
        assert f"{entry.path} does not hold the {wrong.records} record" in problem
        with pytest.raises(DataError, match="does not hold"):
            list(shards.scan(wrong))


@every_format
def test_a_rebuild_never_shows_through(tmp_path, name):
    out = tmp_path / "out"
    write_dataset(out, numbered_shards(tmp_path, [2, 2]), [name])
    dataset = boxwright.open(out)
    assert dataset[0].source_id == 0
    shutil.rmtree(out)
    write_dataset(out, numbered_shards(tmp_path, [2, 2], first=50), [name])
    for read in (lambda: dataset[2], lambda: next(iter(dataset)), lambda: pickle.loads(pickle.dumps(dataset))[0]):
        with pytest.raises(DataError, match="was rebuilt"):
            read()
    if name in ("coco", "yolo"):
        with pytest.raises(DataError, match="was rebuilt"):
            dataset[1]
    else:
        assert dataset[1].source_id == 1  # Its shard was open.


def test_object_stores_hold_the_same_files_and_records(sample, bucket):
    manifest = write_dataset(bucket, sample.splits, ALL_FORMATS)
    assert manifest == sample.manifest
    for name in ALL_FORMATS:
        assert read_back(bucket, manifest, name)[:4] == stored(sample.train)
        assert boxwright.open(bucket, "train", name)[3].encoded == sample.train[3].image


@every_format
@pytest.mark.parametrize("bucket", ["s3"], indirect=True)
def test_a_failing_store_is_not_taken_for_damage(sample, bucket, gateway, name):
    write_dataset(bucket, {"val": sample.splits["val"]}, [name])
    dataset = boxwright.open(bucket)
    gateway.fault = lambda method, path: 503 if method == "GET" and f"/{name}/" in path else None
    with pytest.raises(StorageError):
        dataset[0]


@pytest.mark.parametrize("name", [name for name in ALL_FORMATS if name not in ("tfrecord", "ofrecord")])
def test_a_folder_or_shard_is_read_without_its_manifest(sample, tmp_path, name):
    shutil.copytree(sample.out / name, tmp_path / "copy")
    assert list(read_alone(str(tmp_path / "copy"))) == stored([*sample.train, *sample.splits["val"][0]])
    first = next(entry.path for entry in sample.manifest.files if entry.format == name)
    assert list(read_alone(str(tmp_path / "copy" / Path(first).relative_to(name)))) == stored(sample.train[:2])


def test_other_json_lines_are_not_taken_for_an_index(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"source": "mine"}\n')
    assert read_alone(str(tmp_path)) is None
