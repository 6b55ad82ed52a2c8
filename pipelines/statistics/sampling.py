"""Repeatable samples. Images are ranked by a hash of their names, and findings by place.

The first of each group stay.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import count, groupby, islice
from operator import attrgetter
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from boxwright.pipelines.statistics.drawn_shapes import drawn_boxes, has_shapes
from boxwright.schemas.findings import Finding
from boxwright.schemas.objects import CheckedBox, CheckedImage
from boxwright.schemas.summary import Case, DrawnBox

SAMPLES_PER_SPLIT = 36
SAMPLES_PER_CLASS = 3  # In each split. Backgrounds count as a class.
SAMPLES_PER_IMAGE = 6  # Of its tiles, beside those that a class needs. The report must decode each image whole.
BOXES_PER_SAMPLE = 300
EXAMPLES_PER_CODE = 50
LISTED_PER_CODE = 2000

_BY_RANK = attrgetter("rank")

AnyBox = TypeVar("AnyBox", bound=CheckedBox | DrawnBox)


class Sample(Struct, frozen=True, array_like=True, gc=False):
    """A candidate for the gallery."""

    rank: bytes
    image: CheckedImage  # With no more than BOXES_PER_SAMPLE of its boxes.
    box_count: int  # How many boxes the image really has.
    drawn: tuple[DrawnBox, ...] = ()  # The same boxes with their shapes, if they have any.


def as_sample(image: CheckedImage) -> Sample:
    box_count = len(image.boxes)
    if box_count > BOXES_PER_SAMPLE:
        image = replace(image, boxes=choose_boxes(image.boxes, BOXES_PER_SAMPLE))
    tile = image.rendition.tile
    return Sample(_rank((image.source, image.filename)) + (_rank(tile) if tile else b""), image, box_count)


def with_bounded_shapes(sample: Sample) -> Sample:
    """Moves the shapes from the image to `drawn`, where their size is bounded. Attributes are not shown."""
    image = sample.image
    if not any(map(has_shapes, image.boxes)):
        return sample
    plain = tuple(replace(box, mask=None, keypoints=None, corners=None, attributes=None) for box in image.boxes)
    return replace(sample, image=replace(image, boxes=plain), drawn=drawn_boxes(image.boxes, image.rendition))


def choose_boxes(boxes: Sequence[AnyBox], most: int) -> tuple[AnyBox, ...]:
    """Returns up to `most` of the boxes, in their order. It takes one of every class before a second of any."""
    turns = list(_earlier_equals(box.label for box in boxes))
    chosen = sorted(range(len(boxes)), key=turns.__getitem__)[:most]
    return tuple(boxes[index] for index in sorted(chosen))


def pick_samples(samples: Iterable[Sample]) -> tuple[Sample, ...]:
    """Returns the first few samples of each split, and of each class within a split, sorted by rank."""
    ranked, picked = sorted(samples, key=_BY_RANK), []
    counts: Counter[tuple[str | None, str | None]] = Counter()  # By split and class.
    full: defaultdict[str | None, set[str | None]] = defaultdict(set)  # The classes that need no more, by split.
    taken: Counter[str | None] = Counter()  # By split.
    turns = _earlier_equals((sample.image.source, sample.image.filename) for sample in ranked)
    for sample, turn in zip(ranked, turns, strict=True):
        split = sample.image.split
        has_room = turn < SAMPLES_PER_IMAGE and taken[split] < SAMPLES_PER_SPLIT
        taken[split] += has_room
        labels: set[str | None] = {box.label for box in sample.image.boxes} or {None}
        wanted = labels - full[split]
        if wanted or has_room:
            picked.append(sample)
        for label in wanted:
            counts[split, label] += 1
            if counts[split, label] == SAMPLES_PER_CLASS:
                full[split].add(label)
    return tuple(picked)


def pick_examples(cases: Iterable[Case]) -> tuple[Case, ...]:
    """Returns the first few cases of each code by place. Disputed copies come first, and then those with a picture."""
    ranked = sorted(cases, key=lambda case: (not case.disputed, not case.pictures, *_code_and_place(case.finding)))
    positions = _earlier_equals(case.finding.code for case in ranked)
    return tuple(case for case, position in zip(ranked, positions, strict=True) if position < EXAMPLES_PER_CODE)


def pick_listed(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Returns the first findings of each code by place, for the lists that the page offers to download."""
    by_code = groupby(sorted(findings, key=_code_and_place), attrgetter("code"))
    return tuple(finding for _, group in by_code for finding in islice(group, LISTED_PER_CODE))


def finding_order(finding: Finding) -> tuple[str, str, str, int, str, str, tuple[str, ...], str]:
    """Returns a key that sorts findings by place, with lines in the order of their numbers."""
    at = "" if finding.at is None else str(finding.at)
    place = finding.source or "", finding.image or "", finding.annotation or ""
    return *place, len(at), at, finding.message, finding.related, finding.where or ""


def _code_and_place(finding: Finding) -> tuple[object, ...]:
    return finding.code, *finding_order(finding)


def _earlier_equals(keys: Iterable[Hashable]) -> Iterator[int]:
    """Yields, for each key, how often it has occurred before."""
    counters: defaultdict[Hashable, Iterator[int]] = defaultdict(count)
    return (next(counters[key]) for key in keys)


def _rank(identity: object) -> bytes:
    return blake2b(msgspec.msgpack.encode(identity), digest_size=12).digest()
