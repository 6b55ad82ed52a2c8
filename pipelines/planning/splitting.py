"""Gives a split to the images that declare none."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate

import regex
from msgspec.structs import replace

from boxwright.schemas.config import Splits
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.hashing import as_fraction, seeded
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.splits import TRAIN, evaluation_order
from boxwright.schemas.text import quoted

_SECONDS_A_SEARCH, _ATTEMPTS = 0.05, 10
_compiled = cache(regex.compile)
_NEGATIVES = ""  # The stratum of images with no boxes.

Unit = list[CheckedImage]  # Images that must share a split.


def unit_hash(image: CheckedImage, splits: Splits) -> int:
    """Of the image's group if its name has one, else of its bytes."""
    if splits.group_by and (match := _search(splits.group_by, image.filename)):
        captures = [capture for capture in match.groups() or [match[0]] if capture is not None]
        if captures:
            return seeded(splits.seed, "group", *captures)
    return seeded(splits.seed, "split", image.sha256)


def with_declared_twins(images: Sequence[CheckedImage], splits: Splits) -> Sequence[CheckedImage]:
    """Gives an undeclared image the split that a copy of it declares. `images` must hold every copy of each."""
    declared = sorted((image for image in images if image.split), key=lambda image: evaluation_order(image.split or ""))
    if not splits.ratios or len(declared) in (0, len(images)):
        return images
    twins = {image.sha256: image.split for image in declared}
    return [image if image.split else replace(image, split=twins.get(image.sha256)) for image in images]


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


def _search(pattern: str, name: str) -> regex.Match[str] | None:
    """Searches with `regex`, which unlike `re` can give up on a pattern that backtracks."""
    for _ in range(_ATTEMPTS):  # A busy machine can stall one.
        with suppress(TimeoutError):
            return _compiled(pattern).search(name, timeout=_SECONDS_A_SEARCH, concurrent=False)
    raise ConfigError(
        f"splits.group_by: {quoted(pattern)} backtracks without end on {quoted(name)}. "
        "Take out the repeat within a repeat, as in (a+)+, or drop it with --set splits.group_by=null"
    )


def _at(position: float, shares: Mapping[str, float]) -> str:
    index = bisect_right(list(accumulate(shares.values())), position)
    return list(shares)[min(index, len(shares) - 1)]
