"""Gives a split to each group of images that declare none."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from msgspec.structs import replace

from boxwright.schemas.config import Splits
from boxwright.schemas.hashing import as_fraction, seeded
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.splits import TRAIN

_NEGATIVES = ""  # The stratum of images with no boxes.

Group = list[CheckedImage]  # Images that must share a split.


def group_hash(image: CheckedImage, seed: int) -> int:
    """Returns a hash of the image's group if it has one, and else of its bytes. Near-copies may have decided on one."""
    if image.group is not None:
        return seeded(seed, "group", image.group)
    return seeded(seed, "split", image.sha256) if image.split_hash is None else image.split_hash


def split_by_hash(image: CheckedImage, splits: Splits) -> CheckedImage:
    """Gives the image a split that depends on it alone, so that adding images moves none."""
    split = _at(as_fraction(group_hash(image, splits.seed)), splits.ratios) if splits.ratios else TRAIN
    return replace(image, split=split)


def strata(images: Iterable[CheckedImage], seed: int, class_sizes: Mapping[str, int]) -> dict[str, list[Group]]:
    """Returns the groups in the order of their hashes, each under its rarest class."""
    groups: dict[int, Group] = defaultdict(list)
    for image in images:
        groups[group_hash(image, seed)].append(image)
    by_stratum = defaultdict(list)
    for _, group in sorted(groups.items()):
        classes = {box.label for image in group for box in image.boxes}
        by_stratum[min(classes, key=lambda name: (class_sizes[name], name), default=_NEGATIVES)].append(group)
    return by_stratum


def split_stratum(groups: Iterable[Group], before: int, shares: Mapping[str, int]) -> Iterator[CheckedImage]:
    """Splits a run of a stratum's groups. Of the stratum's images that need a split, `before` come earlier."""
    for group in groups:
        new = sum(image.split is None for image in group)
        split = _at(before + new / 2, shares)
        before += new
        yield from (image if image.split else replace(image, split=split) for image in group)


def shares_of_new(sizes: Counter[str | None], ratios: Mapping[str, float]) -> dict[str, int]:
    """Shares out the images that have no split, so that they make up for what the others lack of the ratios."""
    lacking = {name: max(0, quota - sizes[name]) for name, quota in quotas(sizes.total(), ratios).items()}
    total = sum(lacking.values())
    return quotas(sizes[None], {name: count / total for name, count in lacking.items()}) if total else lacking


def quotas(total: int, ratios: Mapping[str, float]) -> dict[str, int]:
    """Returns whole numbers that add up to the total, by largest remainder."""
    exact = {name: round(total * ratio, 9) for name, ratio in ratios.items()}
    rounded_up = sorted(exact, key=lambda name: -round(exact[name] % 1, 9))[: total - sum(map(int, exact.values()))]
    return {name: int(share) + (name in rounded_up) for name, share in exact.items()}


def _at(position: float, shares: Mapping[str, float]) -> str:
    index = bisect_right(list(accumulate(shares.values())), position)
    return list(shares)[min(index, len(shares) - 1)]
