"""Draws the images that `select.max_negatives` and `select.sample` keep: exactly so many, with no step that sees all.

Each image has a seeded hash, and the lowest of each stratum stay. Counts by the hash's prefix tell which bucket
holds the first hash that does not.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from boxwright.pipelines.planning.splitting import quotas
from boxwright.schemas.config import Select
from boxwright.schemas.hashing import seeded
from boxwright.schemas.objects import CheckedImage, RecordKey

MAX_NEGATIVES, SAMPLE = "select.max_negatives", "select.sample"


class Stratum(NamedTuple):
    """Each keeps its share, so that a sample leaves no declared split empty by chance."""

    split: str  # Empty if none is declared.
    is_negative: bool


Draw = tuple[Stratum, int]
Cutoffs = Mapping[tuple[str, Stratum], int]  # By config key and stratum: the lowest hash that is left out.


def draw(image: CheckedImage, seed: int) -> Draw:
    return Stratum(image.split or "", not image.boxes), seeded(seed, "select", *RecordKey.of(image).words)


def find_cutoffs(
    draws: Iterable[Draw], bucket: int, counts: Sequence[tuple[int, Counter[Stratum]]], select: Select
) -> Iterator[tuple[tuple[str, Stratum], int]]:
    """Yields the cutoffs that lie among one bucket's draws. `counts` has those of every bucket, by its number."""
    totals = sum((each for _, each in counts), Counter[Stratum]())
    before = sum((each for number, each in counts if number < bucket), Counter[Stratum]())
    hashes = defaultdict(list)
    for stratum, value in sorted(draws):
        hashes[stratum].append(value)
    for key, kept in how_many_stay(totals, select).items():
        for stratum, count in kept.items():
            if 0 <= count - before[stratum] < len(hashes[stratum]):
                yield (key, stratum), hashes[stratum][count - before[stratum]]


def why_left_out(image: CheckedImage, seed: int, cutoffs: Cutoffs) -> str | None:
    stratum, value = draw(image, seed)
    return next((key for key in (MAX_NEGATIVES, SAMPLE) if value >= cutoffs.get((key, stratum), math.inf)), None)


def how_many_stay(totals: Mapping[Stratum, int], select: Select) -> dict[str, dict[Stratum, int]]:
    """Returns the size of each stratum after `max_negatives`, and then after `sample`."""
    share = 1 if select.max_negatives is None else select.max_negatives
    negatives = sum(count for stratum, count in totals.items() if stratum.is_negative)
    positives = sum(totals.values()) - negatives
    if share < 1:
        negatives = min(negatives, _whole(positives * share / (1 - share)))
    capped = _shared_out(totals, positives, negatives)

    images = positives + negatives
    if select.sample is None or not images:
        return {MAX_NEGATIVES: capped}
    size = min(
        images, select.sample if isinstance(select.sample, int) else max(1, _whole(images * select.sample + 0.5))
    )
    negatives = min(round(size * negatives / images), _whole(size * share))
    return {MAX_NEGATIVES: capped, SAMPLE: _with_every_split(_shared_out(capped, size - negatives, negatives), capped)}


def _shared_out(sizes: Mapping[Stratum, int], positives: int, negatives: int) -> dict[Stratum, int]:
    kept: dict[Stratum, int] = {}
    for is_negative, count in ((False, positives), (True, negatives)):
        part = {stratum.split: size for stratum, size in sorted(sizes.items()) if stratum.is_negative == is_negative}
        ratios = {split: size / (sum(part.values()) or 1) for split, size in part.items()}
        kept |= {Stratum(split, is_negative): quota for split, quota in quotas(count, ratios).items()}
    return kept


def _with_every_split(kept: dict[Stratum, int], sizes: Mapping[Stratum, int]) -> dict[Stratum, int]:
    """Gives a split that rounding left empty one image, from the largest stratum of the same kind."""
    for stratum in sorted(filter(sizes.get, sizes)):
        largest = max(
            (other for other in sorted(kept) if other.is_negative == stratum.is_negative), key=kept.__getitem__
        )
        if kept[largest] > 1 and not any(count for other, count in kept.items() if other.split == stratum.split):
            kept[largest] -= 1
            kept[stratum] += 1
    return kept


def _whole(value: float) -> int:
    """Rounds down, but not a whole number that arithmetic left a hair short."""
    return math.floor(round(value, 6))
