"""What a model's predictions say about the labels, and mAP."""

import random

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from boxwright.builder.audit.comparison import compare
from boxwright.builder.audit.precision import average_precision
from boxwright.builder.audit.predictions.model import Predictions
from boxwright.builder.audit.suspects import Reason, Verdict
from tests.audits import IDS, make_table, result, scattered

CAT, DOG = ("cat", 20, 10, 120, 60), ("dog", 150, 50, 190, 90)


def predicted(*seen):
    """Each is the image's place, a box and a score."""
    images, boxes, scores = zip(*seen, strict=True)
    labels = np.array([list(IDS).index(box[0]) for box in boxes])
    return Predictions(np.array(images), np.array([box[1:] for box in boxes], float), labels, np.array(scores), ["val"])


def judged(table, *seen, looks=(0.2, Reason.NONE), trust_looks=False):
    by_looks = [
        Verdict(image, row - table.starts[image], table.classes[table.label[row]], (), *looks, "")
        for row, image in enumerate(table.image)
    ]
    return compare(table, predicted(*seen), by_looks, trust_looks=trust_looks)


@pytest.mark.parametrize(
    ("labels", "seen", "expected"),
    [
        ([CAT], [(CAT, 0.9)], [(0, "none", 0.07)]),
        ([CAT], [(("dog", *CAT[1:]), 0.9)], [(0, "wrong-class", 0.95)]),
        ([CAT], [(("dog", *CAT[1:]), 0.9), (CAT, 0.5)], [(0, "wrong-class", 0.7)]),
        ([CAT], [(("dog", *CAT[1:]), 0.5), (CAT, 0.9)], [(0, "none", 0.07)]),
        ([CAT], [(("cat", 20, 10, 80, 60), 0.9)], [(0, "loose-box", 0.68)]),  # IoU 0.6.
        ([CAT], [(("cat", 20, 10, 50, 60), 1)], [(0, "loose-box", 0.85)]),  # IoU 0.3, and so not also missing.
        ([CAT], [(("cat", 20, 10, 80, 60), 0.9), (CAT, 0.4)], [(0, "none", 0.07)]),
        ([CAT], [(CAT, 0.9), (DOG, 0.8)], [(0, "none", 0.07), (None, "missing-box", 0.9)]),
        ([CAT], [(CAT, 0.9), (DOG, 0.29)], [(0, "none", 0.07)]),
        ([CAT], [(CAT, 0.9), (("dog", 400, 300, 450, 350), 0.9), (("dog", 5, 5, 5, 5), 0.9)], [(0, "none", 0.07)]),
        ([CAT, ("dog", *CAT[1:])], [(CAT, 0.9)], [(0, "none", 0.07), (1, "wrong-class", 0.95)]),
        ([], [(DOG, 0.6), (("owl", *DOG[1:]), 0.8)], [(None, "missing-box", 0.9)]),
        ([CAT, ("dog", *CAT[1:])], [(CAT, 0.9), (("dog", *CAT[1:]), 0.6)], [(0, "none", 0.07), (1, "none", 0.08)]),
        ([("dog", 100, 0, 200, 100, "crowd")], [(DOG, 0.9)], [(0, "none", 0.1)]),
        ([("cat", 100, 0, 200, 100, "crowd")], [(DOG, 0.9)], [(0, "none", 0.1), (None, "missing-box", 0.95)]),
    ],
)
def test_one_image(labels, seen, expected):
    verdicts = judged(make_table({"a.jpg": labels}), *((0, *each) for each in seen))
    assert [(verdict.box, verdict.reason, round(verdict.score, 4)) for verdict in verdicts] == expected


@pytest.mark.parametrize(
    ("score", "trusted", "expected"),
    [(0.8, True, (0.56, "odd-size")), (0.6, True, (0.42, "none")), (0.8, False, (0.28, "odd-size"))],
)
def test_a_model_that_agrees_lowers_the_score_by_looks(score, trusted, expected):
    table = make_table({"a.jpg": [CAT]})
    (verdict,) = judged(table, (0, CAT, 0.9), looks=(score, Reason.ODD_SIZE), trust_looks=trusted)
    assert (round(verdict.score, 4), verdict.reason) == expected


def test_a_miss_counts_only_in_a_covered_split_and_for_a_class_that_the_model_finds():
    table = make_table({f"{number}.jpg": [CAT, DOG] for number in range(7)}, {"5.jpg": "train", "6.jpg": "train"})
    verdicts = judged(table, *((image, CAT, 0.9) for image in range(4)), (0, DOG, 0.9))
    (suspect,) = (verdict for verdict in verdicts if verdict.is_suspect)
    assert (suspect.image, suspect.box, suspect.reason) == (4, 0, "not-detected")
    assert "finds 80% of the boxes" in suspect.explanation


def test_a_split_with_no_labels_or_no_predictions():
    table = make_table({"a.jpg": [], "b.jpg": [CAT]}, {"b.jpg": "train"})
    assert average_precision(table, predicted((0, CAT, 0.9)), "val") == {}
    assert average_precision(table, predicted((0, CAT, 0.9)), "train") == {"cat": (0, 0)}


def test_average_precision_by_hand():
    table = make_table({"a.jpg": [CAT, DOG], "b.jpg": [CAT], "c.jpg": [CAT]}, {"c.jpg": "train"})
    found = average_precision(table, predicted((0, CAT, 0.9), (0, ("dog", 150, 50, 190, 75), 0.9)), "val")
    # Half of the cats reach 51 of the 101 recall steps. The dog's IoU of 0.625 passes 3 of the 10 thresholds.
    assert found == {"cat": pytest.approx((51 / 101, 51 / 101)), "dog": pytest.approx((0.3, 1))}


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_that_of_pycocotools(seed, monkeypatch):
    monkeypatch.setattr("boxwright.builder.audit.precision._IMAGES_AT_ONCE", 4)
    chance, images = random.Random(seed), scattered(12, seed)
    images["photo0.jpg"].append(("cat", 0, 0, 120, 100, "crowd"))
    images["empty.jpg"], seen = [], []
    for place, boxes in enumerate(images.values()):
        for name, *corners in chance.choices(boxes or [CAT], k=400 if place == 1 else 4):  # More than maxDets.
            box = chance.choice([name, name, "dog"]), *(value + chance.randint(-5, 5) for value in corners[:4])
            seen.append((place, box, round(chance.random(), 1)))  # With ties.
    labels = [(number, box) for number, boxes in enumerate(images.values(), 1) for box in boxes]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": number + 1} for number in range(len(images))],
        "categories": [{"id": number} for number in IDS.values()],
        "annotations": [
            result(image, box[:5]) | {"id": number, "area": 1, "iscrowd": len(box) > 5}
            for number, (image, box) in enumerate(labels, 1)
        ],
    }
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes([result(place + 1, box, score) for place, box, score in seen]), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    expected = evaluation.eval["precision"][:, :, :, 0, 2]
    assert average_precision(make_table(images), predicted(*seen), "val") == {
        name: pytest.approx((expected[..., index].mean(), expected[0, :, index].mean()))
        for index, name in enumerate(IDS)
    }
