import threading
from itertools import accumulate, pairwise
from operator import attrgetter

import numpy as np
import psutil
import pytest
from hypothesis import given, strategies as st

import boxwright
from boxwright.dataset import epochs
from boxwright.schemas.errors import ConfigError, DataError
from tests.records.samples import numbered_shards, write_dataset

EVERY_ID = list(range(23))
ORDERS = pytest.mark.parametrize("order", [{}, {"shuffle": True}, {"shuffle": True, "buffer": 4}], ids=str)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp("loader")
    splits = numbered_shards(root, [8, 8, 7]) | {"val": []}
    write_dataset(root / "plain", splits, ["tfrecord", "index"])
    write_dataset(root / "gzip", splits, ["tfrecord"], compression="gzip")
    return root


@pytest.fixture
def dataset(out):
    return boxwright.open(out / "plain")


def id_loader(dataset, batch_size=4, **options):
    return boxwright.Loader(dataset, batch_size, preprocess=attrgetter("source_id"), **options)


def flat(batches):
    return [value for batch in batches for value in batch]


def loader_threads():
    return [thread.name for thread in threading.enumerate() if thread.name.startswith("boxwright-")]


def test_batches_come_in_order_and_decoded_by_the_threads(dataset):
    loader = boxwright.Loader(dataset, 10, threads=3)
    batches = list(loader)
    assert len(loader) == 3
    assert list(map(len, batches)) == [10, 10, 3]
    assert [item.source_id for item in flat(batches)] == EVERY_ID
    assert all(item._image.shape == (8, 8, 3) for item in flat(batches))


@pytest.mark.parametrize("buffer", [None, 4])
def test_the_order_follows_from_the_seed_and_the_epoch_alone(out, dataset, buffer):
    options = {"shuffle": True, "buffer": buffer}
    loader = id_loader(dataset, seed=1, threads=1, **options)
    first, second = flat(loader), flat(loader)
    assert sorted(first) == sorted(second) == EVERY_ID
    assert len({tuple(order) for order in (EVERY_ID, first, second, flat(id_loader(dataset, **options)))}) == 4
    resumed = id_loader(boxwright.open(out / "plain", format="index"), 5, seed=1, threads=4, prefetch=0, **options)
    resumed.set_epoch(1)
    assert flat(resumed) == second


@ORDERS
@pytest.mark.parametrize("folder", ["plain", "gzip"])
@pytest.mark.parametrize(("world_size", "sizes"), [(2, [4, 4, 4]), (5, [4, 1]), (30, [1])])
def test_ranks_get_equal_batches_or_each_image_once(out, order, folder, world_size, sizes):
    def ranks(**options):
        dataset = boxwright.open(out / folder)
        return [list(id_loader(dataset, rank=rank, world_size=world_size, **options)) for rank in range(world_size)]

    even = ranks(**order)
    assert [list(map(len, batches)) for batches in even] == [sizes] * world_size
    assert set(flat(flat(even))) == set(EVERY_ID)
    assert sorted(flat(flat(ranks(exact=True, **order)))) == EVERY_ID


@ORDERS
def test_an_empty_split_has_no_batches(out, order):
    assert list(boxwright.Loader(boxwright.open(out / "plain", "val"), world_size=2, **order)) == []


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 40), st.integers(0, 99))
def test_shares_cover_the_epoch(sizes, world_size, seed):
    total = sum(sizes)
    shards = [range(*ends) for ends in pairwise([0, *accumulate(sizes)])]
    spans = epochs.shuffled_spans(shards, np.random.default_rng(seed))

    def items_by_rank(exact):
        positions = (epochs.rank_positions(total, rank, world_size, exact=exact) for rank in range(world_size))
        return [flat(epochs.spans_at(spans, each)) for each in positions]

    even, exact = items_by_rank(exact=False), items_by_rank(exact=True)
    assert sorted(flat(exact)) == sorted(set(flat(even))) == list(range(total))
    assert len(set(map(len, even))) == 1
    assert len(flat(even)) - total < world_size


def test_a_rank_sees_other_images_of_a_lone_shard_in_each_epoch(tmp_path):
    write_dataset(tmp_path, numbered_shards(tmp_path, [10]), ["tfrecord"])
    loader = id_loader(boxwright.open(tmp_path), shuffle=True, buffer=2, world_size=2)
    assert len({*flat(loader), *flat(loader), *flat(loader)}) > 5


def test_items_are_prepared_side_by_side_and_only_so_far_ahead(dataset):
    together, seen = threading.Barrier(2, timeout=60), []

    def preprocess(item):
        seen.append(item.source_id)
        if item.source_id < 2:
            together.wait()

    batches = iter(boxwright.Loader(dataset, 2, threads=2, prefetch=1, preprocess=preprocess))
    next(batches)
    batches.close()
    assert {0, 1} <= set(seen) <= {0, 1, 2, 3}


def test_an_error_in_preprocess_arrives_at_its_batch(dataset):
    batches = iter(boxwright.Loader(dataset, 4, preprocess=lambda item: 1 / (item.source_id - 5)))
    assert len(next(batches)) == 4
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert not loader_threads()


@ORDERS
def test_an_error_in_reading_arrives(tmp_path, order):
    manifest = write_dataset(tmp_path, numbered_shards(tmp_path, [3, 3]), ["tfrecord"])
    with (tmp_path / manifest.files[1].path).open("r+b") as shard:
        shard.truncate(100)
    with pytest.raises(DataError, match="train-00001"):
        list(boxwright.Loader(boxwright.open(tmp_path), **order))
    assert not loader_threads()


@pytest.mark.parametrize("order", [{}, {"shuffle": True, "buffer": 2}], ids=str)
def test_leaving_early_stops_the_threads_and_closes_the_shard(out, order):
    loader = boxwright.Loader(boxwright.open(out / "gzip"), **order)
    for _ in loader:
        assert loader_threads()
        break
    assert not loader_threads()
    assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(out / "gzip"))]


@pytest.mark.parametrize(
    "wrong",
    [{"batch_size": 0}, {"threads": 1.5}, {"prefetch": -1}, {"buffer": 0}, {"rank": 1}, {"seed": None}],
    ids=str,
)
def test_a_wrong_argument_is_named(dataset, wrong):
    with pytest.raises(ConfigError, match=f"^{next(iter(wrong))} is"):
        boxwright.Loader(dataset, **wrong)
