import random
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from boxwright.pipelines.similarity.clusters import find_clusters, size_limit
from boxwright.pipelines.similarity.pairs import LINK
from boxwright.schemas.config import Config, Output, Select, Splits
from boxwright.schemas.hashing import as_fraction


def link(first, second, distance=1, everywhere=True, unmoved=True):
    return np.array([(max(first, second), min(first, second), distance, everywhere, unmoved)], LINK).tobytes()


def clusters(links, limit):
    found = defaultdict(list)
    for member in find_clusters(links, limit, 0).members:
        found[member.cluster].append(member.id)
    return dict(found)


def test_links_join_through_each_other_and_the_lowest_id_names_the_cluster():
    links = [link(7, 2**62), link(2**62, 4, everywhere=False), link(5, 6)]
    assert clusters(links, 3) == {4: [4, 7, 2**62], 5: [5, 6]}
    assert find_clusters(links, 3, 0).note is None
    assert find_clusters([b""], 3, 0) == ([], None)


def test_only_an_oversized_cluster_is_held_to_the_tighter_test():
    links = [link(1, 2), link(2, 3, everywhere=False), link(3, 4), link(8, 9, everywhere=False)]
    assert clusters(links, 3) == {1: [1, 2], 3: [3, 4], 8: [8, 9]}
    note = find_clusters(links, 3, 0).note
    assert note.startswith("4 pictures chained into oversized groups of near-copies (more than 3)")
    assert "into 2 groups, the largest of 2." in note


def test_a_chain_is_cut_at_the_farther_of_a_pictures_two_earlier_neighbours():
    links = [link(1, 3), link(3, 5, distance=2), link(5, 4, distance=3), link(4, 2)]
    assert clusters(links, 4) == {1: [1, 3, 5], 2: [2, 4]}


def test_the_last_test_parts_pictures_that_have_moved():
    assert clusters([link(1, 2), link(2, 3, unmoved=False), link(3, 4)], 3) == {1: [1, 2], 3: [3, 4]}


def test_plain_copies_stay_together_however_many_they_are():
    chance = random.Random(0)
    links = [
        link(id, other, chance.randrange(9)) for id in range(500) for other in chance.sample(range(id), min(id, 3))
    ]
    assert clusters(links, 20) == {0: list(range(500))}
    assert find_clusters(links, 20, 0).note is None


@pytest.mark.parametrize("seed", range(10))
def test_each_split_gets_a_stretch_of_each_video_in_whatever_order_the_links_come(seed):
    chance = random.Random(seed)
    ids = chance.sample(range(10**6), 600)
    videos = ids[:300], ids[300:]
    links = [link(*pair, chance.randrange(99)) for video in videos for pair in pairwise(video)]
    found = find_clusters(links, 60, seed)
    assert found == find_clusters(chance.sample(links, len(links)), 60, seed)
    in_val = {member.id: as_fraction(member.split_hash) >= 0.8 for member in found.members}
    for video in videos:
        assert abs(sum(map(in_val.get, video)) - 60) <= 8
        assert sum(in_val[first] != in_val[second] for first, second in pairwise(video)) <= 4


@pytest.mark.parametrize(
    ("declared", "ratios", "dropping", "limit"),
    [
        ({None: 1000}, {"train": 0.8, "val": 0.2}, False, 200),
        ({None: 1000, "val": 50}, {"train": 0.8, "val": 0.2}, False, 250),
        ({None: 1000, "test": 50}, {}, False, 50),
        ({"train": 900, "val": 100}, {"train": 0.5, "test": 0.5}, False, 100),
        ({"train": 900, "val": 3}, {}, False, 20),
        ({None: 1000}, {}, True, 100),
    ],
)
def test_the_limit_is_the_smallest_split(declared, ratios, dropping, limit):
    assert (
        size_limit(declared, Config((), Output(""), splits=Splits(ratios), select=Select(drop_similar=dropping)))
        == limit
    )
