import itertools
from collections import Counter, defaultdict

import pytest
from hypothesis import given, strategies as st
from msgspec.structs import replace

from boxwright.pipelines.planning import grouping, sharding, splitting
from boxwright.pipelines.planning.labels import number_classes
from boxwright.pipelines.statistics.census import Census
from boxwright.schemas import hashing
from boxwright.schemas.config import Config, Labels, Output, Source, Splits
from boxwright.schemas.objects import CheckedImage, ImageFile, Kept, RecordKey, Rendition


def image(name, split=None, size=1000):
    return CheckedImage("s", name, ImageFile(f"/{name}", size), f"sha of {name}", Rendition(9, 9, "jpeg"), (), split)


def numbered(classes, own=(), published=None, formats=("coco", "coco"), **labels):
    sources = tuple(Source(format, "", "") for format in formats)
    read = set(range(len(own) or len(sources)))
    census = Census(
        classes=set(classes), class_ids={i: set(ids.items()) for i, ids in enumerate(own)}, read_sources=read
    )
    return number_classes(census, Config(sources, Output(""), Labels(**labels)), published or {})


@pytest.mark.parametrize(
    ("classes", "options", "expected"),
    [
        (["b", "a", "Z"], {}, {"Z": 1, "a": 2, "b": 3}),
        (["10", "2"], {}, {"2": 2, "10": 10}),
        (["0", "2"], {}, {"0": 1, "2": 3}),
        (["10", "cat"], {"rename": {"2": "cat"}}, {"cat": 2, "10": 10}),
        (["cat", "dog"], {"rename": {"0": "dog", "1": "cat"}}, {"dog": 1, "cat": 2}),
        (["007", "2"], {}, {"007": 1, "2": 2}),
        (["a"], {"own": [{"a": 9, "b": 4}, {"a": 9}]}, {"b": 4, "a": 9}),
        (["a", "b"], {"own": [{"a": 1, "b": 0}]}, {"b": 1, "a": 2}),
        (["a", "b"], {"own": [{"b": 1, "a": 2}, {"a": 1}]}, {"a": 1, "b": 2}),
        (["a"], {"own": [{"a": 5}, {"a": 5}], "formats": ("coco", "yolo")}, {"a": 1}),
        (["c"], {"own": [{"a": 5, "b": 7}], "rename": {"a": "c"}, "ignore": {"b"}}, {"c": 5}),
        (["b"], {"own": [{"a": 5, "b": 7}], "rename": {"a": "b"}}, {"b": 7}),
        (["a", "m"], {"published": {"m": 1, "gone": 4}}, {"m": 1, "gone": 4, "a": 5}),
        (["a", "z"], {"published": {"old": 1, "a": 2}, "rename": {"old": "z"}}, {"z": 1, "a": 2}),
        (["a", "b"], {"published": {"a": 1, "b": 2}, "rename": {"a": "b", "b": "a"}}, {"a": 1, "b": 2}),
        (["a"], {"published": {"a": 1}, "map": {"b": 2, "a": 3}}, {"b": 2, "a": 3}),
    ],
)
def test_class_ids(classes, options, expected):
    assert list(numbered(classes, **options)[0].items()) == list(expected.items())


def test_kept_ids_are_mentioned_only_where_a_clean_build_would_differ():
    assert numbered(["a", "b"], published={"a": 1})[1] is None
    assert "'b' is 1, not 2" in numbered(["a", "b"], published={"b": 1})[1]


def test_the_hash_is_pinned():
    """BLAKE2b with an 8-byte digest, halved. A change would move images between the splits of users' datasets."""
    assert hashing.seeded(0, "split", "abc") == 0xF3195CBE09C9F41D >> 1


def test_hash_splits_follow_the_ratios_and_groups():
    splits = Splits({"train": 0.75, "val": 0.25}, group_by=r"^(clip\d+)_")
    sizes = Counter(splitting.split_by_hash(image(f"{n}.jpg"), splits).split for n in range(4000))
    assert sizes["val"] == pytest.approx(1000, abs=90)
    frames = grouping.grouped([image(f"clip{n % 40}_{n}.jpg") for n in range(400)], splits)
    clips = {(frame.group, splitting.split_by_hash(frame, splits).split) for frame in frames}
    assert sorted(clip for clip, _ in clips) == sorted(f"clip{n}" for n in range(40))
    assert {split for _, split in clips} == {"train", "val"}


def test_a_key_s_part_is_hashed_only_if_there_is_one():
    assert RecordKey.of(image("a.jpg")).words == ("s", "a.jpg")
    assert RecordKey("s", "a.jpg", "top").words == ("s", "a.jpg", "top")


@pytest.mark.parametrize(("total", "expected"), [(10, [7, 2, 1]), (5, [4, 1, 0]), (1, [1, 0, 0]), (9, [6, 2, 1])])
def test_quotas(total, expected):
    assert list(splitting.quotas(total, {"train": 0.7, "val": 0.2, "test": 0.1}).values()) == expected


def shards_of(images, buckets, first_id=1, **output):
    census, by_bucket = Census(), defaultdict(list)
    for each in images:
        by_bucket[sharding.count_image(each, census, 0, buckets, with_path=False)].append(each)
    layouts = sharding.plan_shards(census, Output("", **output), buckets, first_id)
    placed = [row for bucket, group in by_bucket.items() for row in sharding.place(group, bucket, layouts, 0)]
    return layouts, sorted(placed, key=lambda row: row.source_id)


@given(st.lists(st.sampled_from(["train", "val"]), min_size=1, max_size=80), st.integers(1, 30), st.integers(1, 70))
def test_shards_are_even_whatever_the_buckets(splits, wanted, buckets):
    images = [image(f"{number}.jpg", split) for number, split in enumerate(splits)]
    layouts, placed = shards_of(images, buckets, num_shards=wanted)
    assert placed == shards_of(images[::-1], 1, num_shards=wanted)[1]
    assert [row.source_id for row in placed] == list(range(1, len(images) + 1))
    sizes = Counter(row.shard for row in placed)
    for name, layout in layouts.items():
        planned = [layout.shard(index).records for index in layout.sizes]
        assert planned == [sizes[layout.first_shard + index] for index in range(min(wanted, splits.count(name)))]
        assert 0 < min(planned) >= max(planned) - 1


@pytest.mark.parametrize(
    ("output", "expected"), [({}, 3), ({"records_per_shard": 7}, 5), ({"records_per_shard": 30}, 1)]
)
def test_the_number_of_shards(output, expected):
    images = [image(f"{number}.jpg", "train", size=10_000_000) for number in range(30)]
    assert len(shards_of(images, 8, **output)[0]["train"].sizes) == expected


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), max_size=6), st.integers(1, 9), st.integers(1, 40))
def test_a_stable_split_grows_and_shrinks_without_moving_a_record(weeks, capacity, buckets):
    rows, names = [], (f"{number}.jpg" for number in itertools.count())
    first_id = 1
    for removed, added in weeks:
        kept = [replace(row.image, kept=Kept(row.source_id, row.shard)) for row in rows[removed:]]
        images = [*kept, *(image(next(names), "train") for _ in range(added))]
        layouts, rows = shards_of(images, buckets, first_id, records_per_shard=capacity, stable=True)
        assert rows == shards_of(images[::-1], 1, first_id, records_per_shard=capacity, stable=True)[1]
        assert [Kept(row.source_id, row.shard) for row in rows[: len(kept)]] == [each.kept for each in kept]
        assert [row.source_id for row in rows[len(kept) :]] == list(range(first_id, first_id + added))
        first_id += added
        old_shards = {each.kept.shard for each in kept}
        assert {row.shard for row in rows[len(kept) :]} & old_shards <= {max(old_shards, default=0)}
        for layout in layouts.values():
            assert layout.sizes == Counter(row.shard for row in rows)
            assert max(layout.sizes.values()) <= capacity
            assert sorted(layout.shard(n, without_gaps=True).index for n in layout.sizes) == [*range(len(layout.sizes))]


@pytest.mark.parametrize(
    ("last", "added", "expected"),
    [(10, 3, [10, 3]), (7, 3, [10]), (7, 4, [7, 4]), (4, 8, [10, 2]), (4, 17, [10, 5, 6])],
)
def test_the_last_shard_is_filled_if_that_saves_a_shard_or_it_is_under_half_full(last, added, expected):
    kept = [replace(image(f"old{number}.jpg", "train"), kept=Kept(number, 0)) for number in range(last)]
    images = [*kept, *(image(f"{number}.jpg", "train") for number in range(added))]
    assert list(shards_of(images, 4, 99, records_per_shard=10, stable=True)[0]["train"].sizes.values()) == expected
