"""Compares the labels with a model's predictions, image by image."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from boxwright.builder.audit.predictions.model import Predictions
from boxwright.builder.audit.ranking import SUSPECT
from boxwright.builder.audit.suspects import Reason, Verdict
from boxwright.builder.audit.table import Flags, Floats, Integers, Table, groups, overlaps
from boxwright.schemas.text import quoted

CONFIDENT = 0.3  # Weaker predictions count only for mAP.
SAME_OBJECT = 0.5  # This and the next three are IoUs.
_SAME_BOX, _TIGHT, _TOUCHING = 0.85, 0.7, 0.2
_GOOD_RECALL = 0.8  # A model that finds less of a class says little by missing one more.


class _Seen(NamedTuple):
    """The confident predictions for one image, the strongest first."""

    corners: Floats
    label: Integers
    score: Floats


def compare(table: Table, predictions: Predictions, by_looks: list[Verdict], *, trust_looks: bool) -> list[Verdict]:
    """Returns a verdict for each row of the table, and then one for each missing box.

    The model's suspects score above SUSPECT. Scores by looks that cannot be trusted are scaled to stay below that.
    """
    weight = 1 if trust_looks else SUSPECT
    verdicts = [replace(verdict, score=verdict.score * weight) for verdict in by_looks]
    classes, agreement = table.classes, np.zeros(len(verdicts))
    accused: dict[int, Verdict] = {}
    missing: list[Verdict] = []
    corners = predictions.corners.clip(0, np.tile(table.sizes[predictions.image], 2))
    strong = np.flatnonzero((predictions.score >= CONFIDENT) & (corners[:, 2:] > corners[:, :2]).all(axis=1))
    strong = strong[np.argsort(-predictions.score[strong], kind="stable")]
    for image, places in groups(predictions.image[strong]).items():
        rows, chosen = table.rows(image), strong[places]
        seen = _Seen(corners[chosen], predictions.label[chosen], predictions.score[chosen])
        match = _Match(seen, table.corners[rows], table.label[rows], table.several[rows], classes)
        agreement[rows] = match.agreement
        accused |= {rows.start + box: verdict for box, verdict in match.faults(verdicts[rows])}
        missing += match.missing(image)
    expected = np.isin([image.split for image in table.images], predictions.splits)[table.image] & ~table.several
    boxes = np.bincount(table.label[expected], minlength=len(classes))
    recall = np.bincount(table.label[expected & (agreement > 0)], minlength=len(classes)) / np.maximum(boxes, 1)
    for row in np.flatnonzero(expected).tolist():
        if row in accused:
            verdicts[row] = replace(accused[row], score=max(accused[row].score, verdicts[row].score))
        elif agreement[row]:
            verdicts[row] = _confirmed(verdicts[row], float(agreement[row]), SUSPECT * weight)
        elif (found := float(recall[table.label[row]])) >= _GOOD_RECALL:
            words = f"The model finds {found:.0%} of the boxes of this class, but not this one."
            score = _score(found * by_looks[row].score)
            verdicts[row] = replace(verdicts[row], score=score, reason=Reason.NOT_DETECTED, explanation=words)
    return verdicts + missing


class _Match:
    """The predictions and the labels of one image. Each matrix has a row for a prediction and a column for a label."""

    def __init__(self, seen: _Seen, corners: Floats, label: Integers, several: Flags, classes: list[str]) -> None:
        self._seen, self._classes = seen, classes
        overlap = overlaps(seen.corners, corners, several)
        self._same_class = seen.label[:, None] == label
        self._spare = ~(self._same_class & (overlap >= SAME_OBJECT)).any(axis=1)  # No label accounts for it.
        self._overlap = np.where(several, 0, overlap)
        self._own = self._same_class & (self._overlap >= SAME_OBJECT)
        self.agreement = (self._own * seen.score[:, None]).max(axis=0)
        self._tight = (self._own & (self._overlap >= _TIGHT)).any(axis=0)
        self._reported: list[int] = []

    def faults(self, verdicts: list[Verdict]) -> Iterator[tuple[int, Verdict]]:
        rivals = self._spare[:, None] & (self._overlap >= SAME_OBJECT) & (self._seen.score[:, None] > self.agreement)
        # Of two labels on one object, the model's may be one. The other then has no prediction of its own.
        rivals |= (self._overlap >= _SAME_BOX) & (self.agreement == 0)
        for box in np.flatnonzero(rivals.any(axis=0) | ~self._tight).tolist():
            if rivals[:, box].any():
                yield box, self._wrong_class(verdicts[box], box, int(rivals[:, box].argmax()))
                continue
            overlap = self._overlap[:, box]
            nearby = self._own[:, box] | (self._spare & self._same_class[:, box] & (overlap >= _TOUCHING))
            if nearby.any():
                yield box, self._loose(verdicts[box], box, int((overlap * nearby).argmax()))

    def missing(self, image: int) -> Iterator[Verdict]:
        """Call it after `faults`, whose predictions are not reported again."""
        seen, labelled = self._seen, self._overlap.max(axis=1, initial=0)
        for place in np.flatnonzero(self._spare & (labelled < SAME_OBJECT)).tolist():
            if overlaps(seen.corners[[place]], seen.corners[self._reported]).max(initial=0) < SAME_OBJECT:
                self._reported.append(place)
                name, corners = self._classes[seen.label[place]], tuple(seen.corners[place].tolist())
                words = f"The model sees {quoted(name)} here, with confidence {seen.score[place]:.2f}, and no box."
                score = _score(seen.score[place] * (1 - labelled[place]))
                yield Verdict(image, None, name, corners, score, Reason.MISSING_BOX, words)

    def _wrong_class(self, verdict: Verdict, box: int, place: int) -> Verdict:
        self._reported.append(place)
        name, confidence = self._classes[self._seen.label[place]], self._seen.score[place]
        words = f"The model sees {quoted(name)} here, with confidence {confidence:.2f}."
        score = _score(confidence - self.agreement[box])
        return replace(verdict, score=score, reason=Reason.WRONG_CLASS, explanation=words, suggested_label=name)

    def _loose(self, verdict: Verdict, box: int, place: int) -> Verdict:
        self._reported.append(place)
        overlap, confidence = self._overlap[place, box], self._seen.score[place]
        return replace(
            verdict,
            score=_score(confidence * (1 - overlap)),
            reason=Reason.LOOSE_BOX,
            explanation=f"The model draws this object differently: IoU {overlap:.2f}, confidence {confidence:.2f}.",
            suggested_label=None,
            suggested_corners=tuple(self._seen.corners[place].tolist()),
        )


def _score(strength: float) -> float:
    return SUSPECT + (1 - SUSPECT) * float(strength)


def _confirmed(verdict: Verdict, confidence: float, suspect_from: float) -> Verdict:
    """A model may have learnt a wrong label, so a box that looks very odd stays suspect."""
    score = verdict.score * (1 - confidence / 3)
    if score >= suspect_from:
        return replace(verdict, score=score, explanation=f"{verdict.explanation} The model agrees with the label.")
    return replace(verdict, score=score, reason=Reason.NONE, explanation="The model agrees.", suggested_label=None)
