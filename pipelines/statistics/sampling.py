"""Repeatable samples: every candidate is ranked by a hash of its identity, and the lowest ranks of each group stay."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from hashlib import blake2b
from operator import attrgetter

import msgspec
from msgspec import Struct

from boxwright.schemas.findings import Code
from boxwright.schemas.objects import CheckedBox, CheckedImage
from boxwright.schemas.summary import Case

SAMPLES_PER_SPLIT = 36
SAMPLES_PER_CLASS = 3  # In each split. Backgrounds count as a class.
BOXES_PER_SAMPLE = 300
EXAMPLES_PER_CODE = 50

_BY_RANK = attrgetter("rank")


class Sample(Struct, frozen=True, array_like=True, gc=False):
    """A candidate for the gallery."""

    rank: bytes
    image: CheckedImage  # With no more than BOXES_PER_SAMPLE of its boxes.
    box_count: int  # Of all its boxes.


class Example(Struct, frozen=True, array_like=True, gc=False):
    rank: bytes
    case: Case


def as_sample(image: CheckedImage) -> Sample:
    box_count = len(image.boxes)
    if box_count > BOXES_PER_SAMPLE:
        image = msgspec.structs.replace(image, boxes=varied(image.boxes, BOXES_PER_SAMPLE))
    return Sample(_rank((image.source, image.filename)), image, box_count)


def as_example(case: Case) -> Example:
    """Those with a picture come first."""
    return Example(bytes([not case.pictures]) + _rank(case.finding), case)


def varied(boxes: tuple[CheckedBox, ...], most: int) -> tuple[CheckedBox, ...]:
    """Up to `most` of the boxes, in their order, with one of every class before a second of any."""
    seen: Counter[str] = Counter()
    turns = []
    for index, box in enumerate(boxes):
        turns.append((seen[box.label], index))
        seen[box.label] += 1
    return tuple(boxes[index] for index in sorted(index for _, index in sorted(turns)[:most]))


def pick_samples(samples: Iterable[Sample]) -> tuple[Sample, ...]:
    """The first few of each split, and of each class within it, by rank."""
    by_split: defaultdict[str | None, list[Sample]] = defaultdict(list)
    for sample in sorted(samples, key=_BY_RANK):
        by_split[sample.image.split].append(sample)
    return tuple(sorted((sample for ranked in by_split.values() for sample in _first_few(ranked)), key=_BY_RANK))


def pick_examples(examples: Iterable[Example]) -> tuple[Example, ...]:
    """The first few of each code, by rank."""
    seen: Counter[Code] = Counter()
    picked = []
    for example in sorted(examples, key=_BY_RANK):
        seen[example.case.finding.code] += 1
        if seen[example.case.finding.code] <= EXAMPLES_PER_CODE:
            picked.append(example)
    return tuple(picked)


def _first_few(ranked: list[Sample]) -> Iterable[Sample]:
    seen: defaultdict[str | None, int] = defaultdict(int)
    full: set[str | None] = set()
    for position, sample in enumerate(ranked):
        labels: set[str | None] = {box.label for box in sample.image.boxes} or {None}
        wanted = labels - full
        if wanted or position < SAMPLES_PER_SPLIT:
            yield sample
        for label in wanted:
            seen[label] += 1
            if seen[label] == SAMPLES_PER_CLASS:
                full.add(label)


def _rank(identity: object) -> bytes:
    return blake2b(msgspec.msgpack.encode(identity), digest_size=12).digest()
