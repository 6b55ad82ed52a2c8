import random
from collections import Counter

import pytest
from msgspec.structs import replace

from boxwright.pipelines.planning import grouping, splitting
from boxwright.pipelines.planning.grouping import Tie
from boxwright.schemas.config import Splits
from tests.reports import checked

SPLITS = Splits({"train": 0.5, "val": 0.5}, group_by="(.*)_", keep_similar_together=True)


def image(name, cluster=None, split=None):
    return replace(checked(name, split=split), sha256=f"sha of {name}", cluster=cluster)


def splits_of(images, splits=SPLITS):
    grouped = grouping.grouped(images, splits, grouping.join_ties([grouping.find_ties(images, splits)]))
    return {each.filename: each.split or splitting.split_by_hash(each, splits).split for each in grouped}


def test_ties_join_through_each_other_but_not_through_a_split():
    ties = [Tie(("b", "c"), None), Tie(("a", "b"), None), Tie(("c",), "train"), Tie(("x",), "train")]
    first = Tie(("a",), "train")
    assert grouping.join_ties([(set(ties), Counter())]) == {
        "a": first,
        "b": first,
        "c": first,
        "x": Tie(("x",), "train"),
    }


def test_a_declared_member_decides_for_its_near_copies_and_all_of_their_groups():
    images = [image("one", 1, "test"), image("a_1", 1), image("a_2", 2), image("b_1", 2), image("b_2")]
    assert set(splits_of(images).values()) == {"test"}


def test_a_frame_that_every_clip_has_ties_none_of_them():
    clips = [image(f"{clip}_{frame}", None if frame else 1) for clip in range(20) for frame in range(5)]
    assert splits_of(clips) == splits_of(clips, replace(SPLITS, keep_similar_together=False))


def test_copies_join_their_declared_twin_even_where_their_groups_cannot():
    clips = [image(f"{clip}_{frame}", None if frame else 1) for clip in range(20) for frame in range(5)]
    found = splits_of([image("twin", 1, "test"), *clips])
    assert [name for name in found if found[name] == "test"] == ["twin", *(f"{clip}_0" for clip in range(20))]


def test_declared_members_stay_and_the_others_join_the_one_that_is_scored_on():
    images = [image("a", 1, "train"), image("b", 1, "val"), image("c", 1)]
    assert splits_of(images) == {"a": "train", "b": "val", "c": "val"}


@pytest.mark.parametrize("seed", range(20))
def test_no_cluster_and_no_group_is_parted_and_other_images_do_not_move(seed):
    chance = random.Random(seed)
    names = [f"{chance.randrange(30)}_{number}" if number % 3 else str(number) for number in range(90)]
    images = [image(name, chance.choice([None, None, None, chance.randrange(15)])) for name in names]
    found = splits_of(images)
    assert sorted(found) == sorted(names)
    assert found == splits_of(chance.sample(images, len(images)))
    for key in (lambda each: each.cluster, lambda each: each.filename.rpartition("_")[0] or None):
        pairs = {(key(each), found[each.filename]) for each in images if key(each) is not None}
        assert len(pairs) == len(dict(pairs))
    before = splits_of(images, replace(SPLITS, keep_similar_together=False))
    alone = [each.filename for each in images if each.cluster is None and "_" not in each.filename]
    assert [found[name] for name in alone] == [before[name] for name in alone]
