"""Groups the images that declare no split, and gives each group one."""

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

Group = list[CheckedImage]  # Images that must share a split.


def grouped(images: Sequence[CheckedImage], splits: Splits) -> Sequence[CheckedImage]:
    """Gives each undeclared image the split that a copy of it declares, or else the group that its name says.

    `images` must hold every copy of each.
    """
    if not splits.ratios:
        return images
    declared = sorted((image for image in images if image.split), key=lambda image: evaluation_order(image.split or ""))
    split_of_copies = {image.sha256: image.split for image in declared}

    def place(image: CheckedImage) -> CheckedImage:
        if split := split_of_copies.get(image.sha256):
            return replace(image, split=split)
        return replace(image, group=_group_in(image.filename, splits.group_by)) if splits.group_by else image

    return [image if image.split else place(image) for image in images]


def group_hash(image: CheckedImage, seed: int) -> int:
    """Returns a hash of the image's group if it has one, and else of its bytes."""
    return seeded(seed, "split", image.sha256) if image.group is None else seeded(seed, "group", image.group)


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


def split_stratum(
    groups: Iterable[Group], before: int, total: int, ratios: Mapping[str, float]
) -> Iterator[CheckedImage]:
    """Splits a run of a stratum's groups. Of the stratum's `total` images, `before` come earlier."""
    shares = quotas(total, ratios)
    for group in groups:
        split = _at(before + len(group) / 2, shares)
        before += len(group)
        yield from (replace(image, split=split) for image in group)


def quotas(total: int, ratios: Mapping[str, float]) -> dict[str, int]:
    """Returns whole numbers that add up to the total, by largest remainder."""
    exact = {name: round(total * ratio, 9) for name, ratio in ratios.items()}
    rounded_up = sorted(exact, key=lambda name: -round(exact[name] % 1, 9))[: total - sum(map(int, exact.values()))]
    return {name: int(share) + (name in rounded_up) for name, share in exact.items()}


def _group_in(name: str, pattern: str) -> str | None:
    match = _search(pattern, name)
    captures = [capture for capture in match.groups() or [match[0]] if capture is not None] if match else []
    return "\0".join(captures) if captures else None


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
