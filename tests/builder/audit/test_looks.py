"""The ranking by looks, and its crops."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from boxwright.builder.audit import looks, neighbours
from boxwright.builder.audit.crops import cut
from boxwright.builder.audit.job import judge
from boxwright.builder.audit.page import render_page
from boxwright.builder.audit.scan import scan
from tests.audits import SIZE, FakeDataset, scene
from tests.workspace import encoded, picture


def audited(images, threads=2):
    return judge(scan(FakeDataset(images), sum(len(boxes) for _, boxes in images.values()), threads), None)


def scenes(count=40):
    return {f"{number}.jpg": scene(number) for number in range(count)}


def planted():
    images = scenes()
    images["3.jpg"][1][0] = ("dog", *images["3.jpg"][1][0][1:])
    images["7.jpg"][1][1] = ("dog", 120, 62, 150, 92)
    return images


def first_two(audit):
    return {(each.image, each.box, each.reason, each.suggested_label) for each in audit.verdicts[:2]}


PLANTED = {(3, 0, "looks-like-other-class", "cat"), (7, 1, "looks-like-background", None)}


def test_a_wrong_class_and_a_moved_box_come_first():
    audit = audited(planted())
    assert (first_two(audit), audit.warnings, len(audit.verdicts)) == (PLANTED, [], 80)
    assert audit.verdicts == audited(planted(), threads=1).verdicts


def test_a_sample_of_references_finds_them_too(monkeypatch):
    for name, most in {"_MOST_OWN": 20, "_MOST_OTHERS": 30, "_MOST_BACKGROUND": 30, "_ROWS_AT_ONCE": 7}.items():
        monkeypatch.setattr(neighbours, name, most)
    assert first_two(audited(planted())) == PLANTED


def test_one_class_is_compared_with_the_background():
    first = audited({name: (pixels, boxes[1:]) for name, (pixels, boxes) in planted().items()}).verdicts[0]
    assert (first.image, first.reason) == (7, "looks-like-background")


@pytest.mark.parametrize(
    ("box", "reason", "words"),
    [
        (("cat", 0, 20, 80, 100), "odd-size", "It covers 16.0 times the usual area for its class."),
        (("cat", 0, 20, 4, 24), "odd-size", "It covers 4% of the usual area for its class."),
        (("cat", 0, 20, 80, 25), "odd-shape", "For its height, it is 16.0 times as wide as is usual."),
    ],
)
def test_one_image_is_judged_by_geometry(box, reason, words):
    audit = audited({"a.jpg": (picture(0, SIZE), [*(("cat", x, 0, x + 20, 20) for x in range(0, 180, 20)), box])})
    assert [(each.box, each.reason, each.explanation) for each in audit.suspects] == [(9, reason, words)]
    assert audit.warnings[0].startswith("The ranking by looks is unreliable: there are only 10 boxes")


def test_labels_that_looks_cannot_tell_apart_get_a_warning_first():
    images = {name: (picture(name, SIZE), boxes) for name, (_, boxes) in scenes().items()}
    images["0.jpg"][1].append(("owl", 0, 60, 30, 90))
    unreliable, rare = audited(images).warnings
    assert "look at least as much like another class or the background" in unreliable
    assert rare.endswith("fewer than 10 boxes: 'owl'.")


def test_boxes_that_cannot_be_judged_come_last_and_say_why():
    images = scenes(3)
    images["0.jpg"][1].extend([("cat", 0, 50, 90, 100, "crowd"), ("owl", 100, 60, 130, 90)])
    images["cut.jpg"] = (b"\xff\xd8\xff\xe0", [("cat", 0, 0, 30, 30)])
    audit = audited(images)
    assert [(each.reason, each.score, each.explanation) for each in audit.verdicts[-3:]] == [
        ("not-judged", 0, "It holds several objects."),
        ("not-judged", 0, "No other image has a box of its class."),
        ("not-judged", 0, "Its picture cannot be decoded."),
    ]
    assert audit.warnings[-1].endswith("decoding failed: 'cut.jpg'.")


@st.composite
def any_image(draw):
    size = draw(st.sampled_from([(1, 1), (3, 90), (64, 48), (300, 9)]))
    boxes = []
    for _ in range(draw(st.integers(0, 4))):
        x, y = (sorted(draw(st.sets(st.sampled_from([0, 1e-4, 0.3, 0.9999, 1]), min_size=2, max_size=2))) for _ in "xy")
        corners = x[0] * size[0], y[0] * size[1], x[1] * size[0], y[1] * size[1]
        boxes.append((draw(st.sampled_from(["cat", "dog"])), *corners, *draw(st.sampled_from([(), (), ("crowd",)]))))
    return draw(st.sampled_from([Image.new("L", size), picture(0, size)])), boxes


@pytest.mark.filterwarnings("error")
@settings(max_examples=30)
@given(st.lists(any_image(), max_size=4))
def test_any_dataset_gives_each_box_one_score_and_a_page(drawn):
    images = {f"{number}.jpg": image for number, image in enumerate(drawn)}
    audit = audited(images)
    places = [(image, box) for image, (_, boxes) in enumerate(drawn) for box in range(len(boxes))]
    assert sorted((each.image, each.box) for each in audit.verdicts) == places
    scores = [each.score for each in audit.verdicts]
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= score <= 1 for score in scores)
    page = render_page(audit, FakeDataset(images), "", 1)
    assert (page.count(b"<article"), b"Cannot be decoded" in page) == (len(places), False)


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "RGB"), ("JPEG", "L"), ("JPEG", "CMYK"), ("PNG", "P")])
def test_a_crop_shows_its_window(kind, mode):
    halves = Image.new("RGB", (803, 401))
    halves.paste("white", (400, 0, 803, 401))
    data = encoded(halves.convert(mode), kind)
    (middle,) = cut(data, np.array([[300.0, 0, 700, 400]]), 16)
    assert (middle[8, :, 1] > 127).tolist() == [False] * 4 + [True] * 12
    beyond = np.array([[603.0, 0, 1003, 400]])
    assert cut(data, beyond, 16)[0].min() > 250
    assert (cut(data, beyond, 16, fill=7)[0, 8, :, 0] == 7).tolist() == [False] * 8 + [True] * 8


def test_the_description_of_an_upright_edge():
    crop = np.zeros((1, 32, 32, 3), np.uint8)
    crop[:, :, 12:] = 200
    (found,) = looks.describe(crop)
    assert found[:12].tolist() == pytest.approx([0, 0, 0, 100, 0, 0, 200, 0, 0, 200, 0, 0], abs=0.1)
    # Each cell of the second column has a quarter of the edge, all of it in the first direction.
    assert {place: value for place, value in enumerate(found[48:].tolist()) if value} == dict.fromkeys(
        (8, 40, 72, 104), 0.5
    )
