import random
from collections import defaultdict

import numpy as np
import pytest

from boxwright.imaging.fingerprint import as_thumbnails
from boxwright.pipelines.similarity import search
from boxwright.pipelines.similarity.vectors import as_vectors, in_every_orientation, oriented, vector_of
from tests.photos import fingerprint_of, photo


def test_the_vector_of_one_cosine_has_one_term():
    wave = np.rint(128 + 100 * np.cos(np.pi * 3 * (np.arange(32) + 0.5) / 32)).astype("u1")
    terms = as_vectors([vector_of(np.tile(wave, (32, 1)).tobytes())]).reshape(8, 8)
    assert terms[0, 3] == 127  # 256, clipped to a byte.
    assert np.delete(abs(terms), 3).max() <= 1


@pytest.mark.parametrize("orientation", range(8))
def test_turning_the_vector_is_turning_the_thumbnail(orientation):
    fingerprint = fingerprint_of(photo(1))
    turned = oriented(as_thumbnails([fingerprint])[0], orientation).tobytes()
    expected = as_vectors([vector_of(turned)])[0]
    assert (in_every_orientation(as_vectors([vector_of(fingerprint)]))[0, orientation] == expected).all()


def near(vectors, noise, seed):
    moved = vectors + np.random.default_rng(seed).normal(0, noise, vectors.shape)
    return np.rint(moved * 256 / np.linalg.norm(moved, axis=1, keepdims=True)).clip(-127, 127)


def candidates(vectors, buckets=1, seed=0):
    """Runs the steps as the graph does, in a seeded order. A vector's id is its place. Returns (id, other) pairs."""
    images = [search.Described(id, vector.astype("i1").tobytes(), None) for id, vector in enumerate(vectors)]
    random.Random(seed).shuffle(images)
    parts = [images[start::buckets] for start in range(buckets)]
    centres, cells = search.find_centres(search.merge_samples(map(search.take_sample, parts))), defaultdict(list)
    for part in parts:
        for cell, batch in search.look_up(part, centres):
            cells[cell].append(batch)
    found = np.concatenate([search.search_cell(batches) for batches in cells.values()])
    return sorted(found[["id", "other"]].tolist())


@pytest.fixture
def small_cells(monkeypatch):
    monkeypatch.setattr(search, "_CELL_SIZE", 50)


@pytest.fixture
def with_copies():
    """1,000 vectors, and then a noisy copy of each in some orientation."""
    originals = near(np.zeros((1000, 64)), 1, seed=1)
    turned = in_every_orientation(originals.astype("f4"))[range(1000), np.arange(1000) % 8]
    return np.concatenate([originals, near(turned, 10, seed=2)])


@pytest.mark.usefixtures("small_cells")
def test_copies_are_found_with_a_small_share_of_all_comparisons(with_copies, monkeypatch):
    compared, distances = [], search.squared_distances

    def counted(first, second):
        compared.append(len(first) * len(second))
        return distances(first, second)

    monkeypatch.setattr(search, "squared_distances", counted)
    monkeypatch.setattr(search, "_K_MEANS_ROUNDS", 1)
    found = set(candidates(with_copies))
    assert len(found & {(1000 + number, number) for number in range(1000)}) > 980
    assert len(found) < 1010
    assert sum(compared) < 0.2 * 8 * 2000**2 / 2


@pytest.mark.usefixtures("small_cells")
def test_neither_the_order_nor_the_buckets_matter(with_copies):
    assert candidates(with_copies, buckets=1, seed=1) == candidates(with_copies, buckets=7, seed=2)


def test_tight_clusters_find_each_other():
    first = near(np.zeros((1, 64)), 1, seed=1)
    both = np.concatenate([first, near(first, 12, seed=2)])
    found = candidates(near(np.tile(both, (20, 1)), 0.5, seed=3))  # Even ids are one cluster, and odd ids the other.
    assert (1, 0) in found


def test_the_sample_is_bounded_but_counts_everything(monkeypatch):
    monkeypatch.setattr(search, "_SAMPLE_SIZE", 2)
    parts = [(5, "val"), (5, None), (1, None)], [(4, None), (9, None)]
    samples = (search.take_sample([search.Described(id, b"v", split) for id, split in part]) for part in parts)
    assert search.merge_samples(samples) == ({1: b"v", 4: b"v"}, 4, {"val": 1, None: 4})
