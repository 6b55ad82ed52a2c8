import random
from collections import Counter

import pytest

from boxwright.pipelines.planning.folds import ImageClasses, deal


def by_fold(images, dealt, count, amount):
    totals = Counter()
    for image in images:
        totals[dealt[image.group]] += amount(image)
    return [totals[fold] for fold in range(count)]


def spread(values):
    return max(values) - min(values)


@pytest.mark.parametrize("seed", range(30))
def test_images_of_one_class_each_are_even_overall_and_in_every_class(seed):
    chance = random.Random(seed)
    count, names = chance.randint(2, 7), [name for name in "abcde" for _ in range(chance.randint(1, 40))]
    images = [ImageClasses(chance.getrandbits(63), {name: 1} if name != "e" else {}) for name in names]
    dealt = deal(images, count)
    assert dealt == deal(chance.sample(images, len(images)), count)
    assert sum(sizes := by_fold(images, dealt, count, lambda image: 1)) == len(images)
    assert spread(sizes) <= 1
    for name in "abcd":
        assert spread(by_fold(images, dealt, count, lambda image, name=name: name in image.boxes)) <= 1


@pytest.mark.parametrize("seed", range(10))
def test_images_with_several_classes_are_even_in_each(seed):
    chance, chances = random.Random(seed), {"person": 0.7, "car": 0.3, "dog": 0.1, "kite": 0.04}
    images = [
        ImageClasses(number, {name: chance.randint(1, 5) for name, share in chances.items() if chance.random() < share})
        for number in range(500)
    ]
    dealt = deal(images, 5)
    assert by_fold(images, dealt, 5, lambda image: 1) == [100] * 5
    for name in chances:
        boxes = by_fold(images, dealt, 5, lambda image, name=name: image.boxes.get(name, 0))
        assert spread(boxes) <= max(5, 0.1 * sum(boxes) / 5)


def test_large_groups_go_first_and_small_ones_fill_up():
    sizes = {0: 2, 1: 30, 2: 10, 3: 18, 4: 20, 5: 10}
    images = [ImageClasses(group, {"cat": 1}) for group, size in sizes.items() for _ in range(size)]
    assert by_fold(images, deal(images, 3), 3, lambda image: 1) == [30, 30, 30]


@pytest.mark.parametrize("seed", range(20))
def test_no_fold_is_empty_while_there_are_enough_groups(seed):
    chance = random.Random(seed)
    groups = [(group, chance.choice("abcdefgh"), chance.choice([1, 2, 5, 40])) for group in range(chance.randint(5, 8))]
    images = [ImageClasses(group, {name: 1}) for group, name, size in groups for _ in range(size)]
    assert set(deal(images, 5).values()) == set(range(5))
