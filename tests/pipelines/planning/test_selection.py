import random
from collections import Counter, defaultdict

import pytest

from boxwright.pipelines.planning import selection
from boxwright.pipelines.planning.files import file_filter, filter_notes, why_unwanted
from boxwright.pipelines.planning.selection import MAX_NEGATIVES, SAMPLE, Stratum
from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.config import Select
from boxwright.schemas.hashing import prefix
from boxwright.schemas.objects import AnnotatedImage, ImageFile
from tests.reports import checked
from tests.workspace import CAT


def reasons(images, select, buckets=8, seed=0):
    """Runs the steps as the graph does. Returns why each image is left out, or None, by name."""
    draws = defaultdict(list)
    for image in images:
        draws[prefix((draw := selection.draw(image, seed))[1], buckets)].append(draw)
    counts = [(number, Counter(stratum for stratum, _ in each)) for number, each in draws.items()]
    cutoffs = dict(pair for number in draws for pair in selection.find_cutoffs(draws[number], number, counts, select))
    return {image.filename: selection.why_left_out(image, seed, cutoffs) for image in images}


@pytest.mark.parametrize(
    ("select", "positives", "negatives"),
    [
        (Select(max_negatives=0.25), 9, 3),
        (Select(max_negatives=0.1), 9, 1),
        (Select(max_negatives=0), 9, 0),
        (Select(max_negatives=1), 9, 21),
        (Select(sample=0.5), 5, 10),
        (Select(sample=1), 0, 1),
        (Select(sample=1.0), 9, 21),
        (Select(sample=0.001), 0, 1),
        (Select(sample=500), 9, 21),
        (Select(max_negatives=0.25, sample=7), 6, 1),
    ],
)
def test_how_many_of_9_positives_and_21_negatives_stay(select, positives, negatives):
    *_, kept = selection.how_many_stay({Stratum("", False): 9, Stratum("", True): 21}, select).values()
    assert kept == {Stratum("", False): positives, Stratum("", True): negatives}


@pytest.mark.parametrize("seed", range(40))
def test_the_counts_are_exact_whatever_the_buckets_and_the_order(seed):
    chance = random.Random(seed)
    splits, share, size = [None, "train", "val"], chance.choice([0, 0.1, 0.3, 0.5]), chance.randint(1, 60)
    images = [
        checked(str(n), [CAT] * (chance.random() < 0.6), chance.choice(splits)) for n in range(chance.randint(1, 99))
    ]
    found = reasons(images, select := Select(max_negatives=share, sample=size))
    assert found == reasons(chance.sample(images, len(images)), select, buckets=chance.randint(1, 200))

    capped = [image for image in images if found[image.filename] != MAX_NEGATIVES]
    negatives = sum(not image.boxes for image in capped)
    assert len(capped) - negatives == sum(bool(image.boxes) for image in images)
    assert negatives <= share * len(capped) + 1e-9
    assert len(capped) == len(images) or negatives + 1 > share * (len(capped) + 1)

    kept = [image for image in capped if found[image.filename] != SAMPLE]
    assert len(kept) == min(size, len(capped))
    assert sum(not image.boxes for image in kept) <= share * len(kept) + 1e-9


def test_a_sample_takes_each_declared_split_in_proportion_and_depends_on_the_seed():
    images = [checked(str(number), split="val" if number < 10 else "train") for number in range(100)]
    samples = [
        {name for name, why in reasons(images, Select(sample=0.1), seed=seed).items() if not why} for seed in (0, 1)
    ]
    assert [Counter(int(name) < 10 for name in sample) for sample in samples] == [{True: 1, False: 9}] * 2
    assert samples[0] != samples[1]


def test_a_sample_leaves_no_declared_split_empty():
    totals = {Stratum("train", False): 40, Stratum("val", False): 2, Stratum("test", False): 2}
    assert selection.how_many_stay(totals, Select(sample=8))[SAMPLE] == dict(zip(totals, (6, 1, 1), strict=True))


PATHS = ["a.jpg", "day/a.jpg", "day/x/b.PNG", "daylight/c.jpg", "photo[1].jpg", "caf\u00e9.jpg"]


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("a.jpg", ["a.jpg"]),
        ("./A.JPG ", ["a.jpg"]),
        ("a", ["a.jpg"]),
        ("day/*", ["day/a.jpg", "day/x/b.PNG"]),
        ("day/", ["day/a.jpg", "day/x/b.PNG"]),
        ("day\\a.jpg", ["day/a.jpg"]),
        ("*.png", ["day/x/b.PNG"]),
        ("*/[ac].jpg", ["day/a.jpg", "daylight/c.jpg"]),
        ("photo[1].jpg", ["photo[1].jpg"]),
        ("cafe\u0301.jpg", ["caf\u00e9.jpg"]),
        ("photos/a.jpg", ["a.jpg"]),
        ("/data/day/a.jpg", ["day/a.jpg"]),
        ("data/day/x", ["day/x/b.PNG"]),
        ("photos/day*/c.*", ["daylight/c.jpg"]),
        ("b.png", []),
    ],
)
def test_what_a_pattern_matches(pattern, matches):
    select, census = Select(exclude=(file_filter(pattern, [pattern], ["/"]),)), Census()
    images = [AnnotatedImage("photos", path, ImageFile(f"/data/{path}"), ()) for path in PATHS]
    assert [image.filename for image in images if why_unwanted(image, select, census)] == matches
    assert len(list(filter_notes(select, census))) == (not matches)
