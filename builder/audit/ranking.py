"""Scores each box by its looks and its geometry, and says when those scores cannot be trusted."""

from typing import NamedTuple

import numpy as np

from boxwright.builder.audit.neighbours import Distances
from boxwright.builder.audit.scan import Crops
from boxwright.builder.audit.suspects import Reason, Verdict
from boxwright.builder.audit.table import Floats, Integers, Table, groups
from boxwright.schemas.text import counted, quoted, some

SUSPECT = 0.5  # The score from which a box gets a reason.
_STANDS_OUT = 2.5  # The robust z-score that becomes SUSPECT.
_RARE = 10  # Boxes in a class.
_FEW_BOXES = 50
_MOST_CONFUSED = 0.1  # More than this share of boxes is seldom wrong, so the looks are at fault.
_IMAGE_WEIGHT = 0.7
_GEOMETRY_WEIGHT, _USUAL_GEOMETRY, _MOST_GEOMETRY = 0.03, 2.5, 6
_ODD_GEOMETRY = 3.5
_AS_NEAR = -0.1  # A ratio just below 0, since even two patches of one rough background are far apart.
_LEAST_SPREAD = 0.08  # Of a logarithm: where all boxes are alike, a small difference is still no fault.
_LEAST_FOR_GEOMETRY = 5


class Ranking(NamedTuple):
    verdicts: list[Verdict]  # One for each row of the table.
    reliable: bool
    warnings: list[str]


class _Evidence(NamedTuple):
    """A row for each box that holds one object."""

    peers: Integers  # Boxes of its class in other images.
    ratio: Floats  # The logarithm of its distance from its class over that from anything else; NaN if one is unknown.
    offsets: Floats  # N x 2: its size and shape, less the medians of its class.
    oddness: Floats  # The same, as robust z-scores with no sign.
    by_itself: Floats
    by_image: Floats


def rank(table: Table, crops: Crops, distances: Distances) -> Ranking:
    boxes = crops.row >= 0
    crops, distances = Crops._make(each[boxes] for each in crops), Distances._make(each[boxes] for each in distances)
    evidence = _weigh(crops, distances)
    scores = _as_scores(evidence.by_itself + evidence.by_image).tolist()
    places = dict(zip(crops.row.tolist(), range(len(scores)), strict=True))
    classes, verdicts = table.classes, []
    for row, image in enumerate(table.image.tolist()):
        score, reason, words, suggested = 0.0, Reason.NOT_JUDGED, "", None
        if (place := places.get(row)) is None:
            words = "It holds several objects." if table.several[row] else "Its picture cannot be decoded."
        elif scores[place] >= SUSPECT:
            score, (reason, words, suggested) = scores[place], _explain(place, evidence, distances, classes)
        elif evidence.peers[place]:
            score, reason, words = scores[place], Reason.NONE, "Nothing stands out."
        else:
            words = "No other image has a box of its class."
        box, corners = row - int(table.starts[image]), tuple(table.corners[row].tolist())
        verdicts.append(Verdict(image, box, classes[table.label[row]], corners, score, reason, words, suggested))
    unreliable = _why_unreliable(evidence)
    return Ranking(verdicts, not unreliable, [*unreliable, *_rare_classes(crops, classes)])


def _weigh(crops: Crops, distances: Distances) -> _Evidence:
    count = len(crops.label)
    peers, remoteness = np.zeros(count, int), np.zeros(count)
    offsets, oddness = np.zeros((count, 2)), np.zeros((count, 2))
    for rows in groups(crops.label).values():
        _, image, in_image = np.unique(crops.image[rows], return_inverse=True, return_counts=True)
        peers[rows] = len(rows) - in_image[image]
        remoteness[rows] = _less_median(np.log(distances.own[rows]))
        if len(rows) >= _LEAST_FOR_GEOMETRY:
            offsets[rows] = crops.geometry[rows] - np.median(crops.geometry[rows], axis=0)
            oddness[rows] = np.abs(offsets[rows]) / _robust_spread(offsets[rows])
    rival = np.minimum(distances.other, distances.background)
    known = np.isfinite(distances.own) & np.isfinite(rival)
    ratio = np.log(np.divide(distances.own, rival, out=np.full(count, np.nan), where=known))
    # The less the classes stand apart, the more it counts that a box is far from its own.
    by_looks = _less_median(ratio) + np.where(known, _confused(ratio), 1) * remoteness
    by_looks *= peers / (peers + 2)  # A box of a rare class has no near neighbour, right or wrong.
    by_image = np.zeros(count)
    for rows in groups(crops.image).values():
        if len(rows) > 1:  # A file that was scaled or mixed up spoils all of its boxes.
            by_image[rows] = _IMAGE_WEIGHT * np.median(by_looks[rows]) * (len(rows) - 1) / (len(rows) + 1)
    by_geometry = _GEOMETRY_WEIGHT * np.clip(oddness.max(axis=1) - _USUAL_GEOMETRY, 0, _MOST_GEOMETRY)
    # With no looks to go by, as in a set of one image, geometry has to be enough.
    by_geometry[peers == 0] *= 4
    return _Evidence(peers, ratio, offsets, oddness, by_looks + by_geometry, by_image)


def _less_median(values: Floats) -> Floats:
    """A value that is not finite becomes 0."""
    finite = np.isfinite(values)
    offsets: Floats = np.zeros(len(values))
    if finite.any():
        offsets[finite] = values[finite] - np.median(values[finite])
    return offsets


def _robust_spread(offsets: Floats) -> Floats:
    """Returns the standard deviation that the median offset implies."""
    spread: Floats = np.maximum(1.48 * np.median(np.abs(offsets), axis=0), _LEAST_SPREAD)
    return spread


def _confused(ratio: Floats) -> float:
    """Returns the share of boxes that are no nearer to their own class than to something else."""
    return float((ratio >= 0).sum() / max(1, np.isfinite(ratio).sum()))


def _as_scores(values: Floats) -> Floats:
    if not len(values):
        return values
    offsets = _less_median(values)
    excess = offsets / _robust_spread(offsets) - _STANDS_OUT
    scores: Floats = SUSPECT + SUSPECT * excess / (2 + np.abs(excess))
    return scores


def _explain(place: int, evidence: _Evidence, found: Distances, classes: list[str]) -> tuple[Reason, str, str | None]:
    """Returns the reason, its words, and the class that the box may have."""
    geometry = _odd_geometry(evidence.offsets[place], evidence.oddness[place])
    more = f" {geometry[1]}" if geometry else ""
    if 0 < (peers := int(evidence.peers[place])) < _RARE:
        more += f" Other images have only {counted(peers, 'box')} of its class."
    if evidence.ratio[place] > _AS_NEAR and found.other[place] < found.background[place]:
        other = classes[found.nearest_class[place]]
        return Reason.OTHER_CLASS, f"It looks like {quoted(other)} rather than its own class.{more}", other
    if evidence.ratio[place] > _AS_NEAR:
        return (
            Reason.BACKGROUND,
            f"It looks like background, and may be misplaced.{more}",
            None,
        )
    if geometry:
        return geometry[0], more.strip(), None
    if evidence.by_image[place] > evidence.by_itself[place]:
        return Reason.ODD_IMAGE, f"Most boxes of its image look unusual. Check them together.{more}", None
    return Reason.ODD_LOOKS, f"It looks unlike the other boxes of its class.{more}", None


def _odd_geometry(offsets: Floats, oddness: Floats) -> tuple[Reason, str] | None:
    if oddness.max() < _ODD_GEOMETRY:
        return None
    size, shape = np.exp(2 * offsets).tolist()
    if oddness[0] >= oddness[1]:
        area = f"{size:,.1f} times" if size > 1 else f"{100 * size:.2g}% of"
        return Reason.ODD_SIZE, f"It covers {area} the usual area for its class."
    longer, shorter = ("wide", "height") if shape > 1 else ("tall", "width")
    return Reason.ODD_SHAPE, f"For its {shorter}, it is {max(shape, 1 / shape):,.1f} times as {longer} as is usual."


def _why_unreliable(evidence: _Evidence) -> list[str]:
    """Returns one warning, or none."""
    count, causes = len(evidence.ratio), []
    if 0 < count < _FEW_BOXES:
        causes.append(f"there {'is' if count == 1 else 'are'} only {counted(count, 'box')} to compare")
    elif 2 * np.isfinite(evidence.ratio).sum() < count:
        causes.append("most boxes have no box of their class in another image, or nothing else to be compared with")
    if (confused := _confused(evidence.ratio)) > _MOST_CONFUSED:
        causes.append(
            f"{confused:.0%} of the boxes look at least as much like another class or the background as like their "
            "own, as happens with varied photos and rare classes"
        )
    warning = (
        f"The ranking by looks is unreliable: {', and '.join(causes)}. Expect many of its suspects to be labelled "
        "correctly, and faults to be missed. Suspects from a model's --predictions do not depend on looks."
    )
    return [warning] if causes else []


def _rare_classes(crops: Crops, classes: list[str]) -> list[str]:
    rare = [quoted(classes[label], 40) for label, rows in groups(crops.label).items() if len(rows) < _RARE]
    return [f"Too rare to be judged well by looks, with fewer than {_RARE} boxes: {some(rare)}."] if rare else []
