"""Gives a split to the images that declare none."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from msgspec.structs import replace

from boxwright.pipelines.planning.hashing import as_fraction, seeded
from boxwright.schemas.config import Splits
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.splits import TRAIN

_NEGATIVES = ""  # The stratum of images with no boxes.

Unit = list[CheckedImage]  # Images that must share a split.


def unit_hash(image: CheckedImage, splits: Splits) -> int:
    """Of the image's group if its name has one, else of its bytes."""
    if splits.group_by and (match := re.search(splits.group_by, image.filename)):
        captures = [capture for capture in match.groups() or [match[0]] if capture is not None]
        if captures:
            return seeded(splits.seed, "group", *captures)
    return seeded(splits.seed, "split", image.sha256)


def split_by_hash(image: CheckedImage, splits: Splits) -> CheckedImage:
    """It depends on this image alone, so adding images moves none."""
    if not splits.ratios:
        return replace(image, split=TRAIN)
    return replace(image, split=_at(as_fraction(unit_hash(image, splits)), splits.ratios))


def strata(images: Iterable[CheckedImage], splits: Splits, class_sizes: Mapping[str, int]) -> dict[str, list[Unit]]:
    """The units in the order of their hashes, under their rarest class."""
    units: dict[int, Unit] = defaultdict(list)
    for image in images:
        units[unit_hash(image, splits)].append(image)
    by_stratum = defaultdict(list)
    for _, unit in sorted(units.items()):
        classes = {box.label for image in unit for box in image.boxes}
        by_stratum[min(classes, key=lambda name: (class_sizes[name], name), default=_NEGATIVES)].append(unit)
    return by_stratum


def split_stratum(
    units: Iterable[Unit], before: int, total: int, ratios: Mapping[str, float]
) -> Iterator[CheckedImage]:
    """Split a run of a stratum's units. Of the stratum's `total` images, `before` come earlier."""
    shares = quotas(total, ratios)
    for unit in units:
        split = _at(before + len(unit) / 2, shares)
        before += len(unit)
        yield from (replace(image, split=split) for image in unit)


def quotas(total: int, ratios: Mapping[str, float]) -> dict[str, int]:
    """Whole numbers that add up to the total, by largest remainder."""
    exact = {name: round(total * ratio, 9) for name, ratio in ratios.items()}
    rounded_up = sorted(exact, key=lambda name: -round(exact[name] % 1, 9))[: total - sum(map(int, exact.values()))]
    return {name: int(share) + (name in rounded_up) for name, share in exact.items()}


def _at(position: float, shares: Mapping[str, float]) -> str:
    index = bisect_right(list(accumulate(shares.values())), position)
    return list(shares)[min(index, len(shares) - 1)]
