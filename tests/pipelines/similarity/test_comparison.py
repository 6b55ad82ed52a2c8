from itertools import combinations

import numpy as np
import pytest

from boxwright.imaging.fingerprint import as_thumbnails
from boxwright.pipelines.similarity.comparison import compare
from tests.photos import CHANGES, fingerprint_of, pan, photo, with_object


def likeness(first, second):
    """Returns (alike, alike everywhere, unmoved)."""
    return tuple(bool(each[0]) for each in compare(*as_thumbnails(map(fingerprint_of, (first, second)))[:, None]))


def test_a_plain_copy_passes_every_test():
    assert likeness(photo(1), CHANGES["darker"](photo(1))) == (True, True, True)


def test_another_object_in_the_same_scene_differs_in_a_part():
    assert likeness(with_object(photo(1), 2), with_object(photo(1), 3)) == (True, False, True)


def test_a_later_frame_has_moved():
    frames = pan(1, 6)
    assert likeness(frames[0], frames[5]) == (True, True, False)


@pytest.mark.parametrize("seed", range(20))
def test_any_crop_of_up_to_a_tenth_is_alike(seed):
    left, top, right, bottom = np.random.default_rng(seed).integers(0, (9, 7, 9, 7)).tolist()
    assert likeness(photo(seed), photo(seed).crop((left, top, 160 - right, 120 - bottom)))[0]


def test_unrelated_pictures_are_not_alike_wherever_they_stand_in_a_stack():
    thumbnails = as_thumbnails(fingerprint_of(photo(seed)) for seed in range(20))
    pairs = np.array([(3, 3), *combinations(range(20), 2), (7, 7)])
    assert compare(thumbnails[pairs[:, 0]], thumbnails[pairs[:, 1]]).alike.nonzero()[0].tolist() == [0, 191]


def test_pictures_with_no_detail_are_not_alike():
    blank = np.zeros((1, 32, 32), "u1")
    assert not compare(blank, blank).alike[0]
