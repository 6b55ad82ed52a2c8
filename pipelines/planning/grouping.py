"""Decides which images must share a split: copies, near-copies if that is asked for, and those of one group.

An image's group is what `splits.group_by` finds in its name, or else the one that its annotation gives.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import regex
from msgspec.structs import replace

from boxwright.pipelines.planning.splitting import group_hash
from boxwright.schemas.config import Splits
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.limits import NEVER_OVERSIZED
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.splits import evaluation_order
from boxwright.schemas.text import quoted

_SECONDS_A_SEARCH, _ATTEMPTS = 0.05, 10
_compiled = cache(regex.compile)


class Tie(NamedTuple):
    """Groups that near-copies bind to each other, or to a declared split."""

    groups: tuple[str, ...]  # Sorted.
    split: str | None


def copies_key(image: CheckedImage) -> str:
    """Returns what an image has in common with all its copies, and with its near-copies where those are known."""
    return image.sha256 if image.cluster is None else str(image.cluster)


def sets_of_copies(
    images: Iterable[CheckedImage], key: Callable[[CheckedImage], str] = copies_key
) -> Iterable[list[CheckedImage]]:
    by_key = defaultdict(list)
    for image in images:
        by_key[key(image)].append(image)
    return by_key.values()


def without_lone_clusters(images: Sequence[CheckedImage]) -> list[CheckedImage]:
    """Takes the cluster from each image that is alone in it. Those that keep one are listed in similar.jsonl."""
    sizes = Counter(image.cluster for image in images)
    return [
        image if image.cluster is None or sizes[image.cluster] > 1 else replace(image, cluster=None) for image in images
    ]


def grouped(images: Sequence[CheckedImage], splits: Splits, ties: Mapping[str, Tie] = {}) -> Sequence[CheckedImage]:
    """Gives each undeclared image the split that a copy of it declares, or else its group.

    `images` must hold every copy and near-copy of each. `ties` is what `join_ties` returns.
    """
    if splits.keep_similar_together or splits.folds:
        return [image for copies in _inseparable(images, splits) for image in _together(copies, splits, ties)]
    if not splits.ratios:
        return images
    declared = sorted((image for image in images if image.split), key=lambda image: evaluation_order(image.split or ""))
    split_of_copies = {image.sha256: image.split for image in declared}

    def place(image: CheckedImage) -> CheckedImage:
        if split := split_of_copies.get(image.sha256):
            return replace(image, split=split)
        return replace(image, group=group_of(image, splits)) if splits.group_by else image

    return [image if image.split else place(image) for image in images]


def find_ties(images: Sequence[CheckedImage], splits: Splits) -> tuple[set[Tie], Counter[str | None]]:
    """Returns the ties, and how many of the undeclared images each group has here."""
    ties = (_tie(copies, splits) for copies in _inseparable(images, splits) if len(copies) > 1)
    sizes = Counter(group_of(image, splits) for image in images if not image.split)
    return {tie for tie in ties if len(tie.groups) + bool(tie.split) > 1}, sizes


def join_ties(parts: Iterable[tuple[set[Tie], Counter[str | None]]]) -> dict[str, Tie]:
    """Returns, for each tied group, the first group and the split of all that it is tied to, directly or not.

    A tie is left out if it would bind most of the images, as a title frame that all videos share would.
    """
    ties, sizes = set[Tie](), Counter[str | None]()
    for some_ties, some_sizes in parts:
        ties |= some_ties
        sizes.update(some_sizes)
    limit, parents, splits = max(NEVER_OVERSIZED, sizes.total() // 2), dict[str, str](), dict[str, str | None]()

    def root(group: str) -> str:
        while parents.setdefault(group, group) != group:
            parents[group] = parents[parents[group]]  # This keeps the paths short.
            group = parents[group]
        return group

    for tie in sorted(ties, key=lambda tie: (len(tie.groups), tie.groups, tie.split or "")):
        roots = set(map(root, tie.groups))
        if (size := sum(sizes[each] for each in roots)) <= limit:
            first = min(roots)
            parents.update(dict.fromkeys(roots, first))
            sizes[first], splits[first] = size, _deciding([tie.split, *map(splits.get, roots)])
    return {group: Tie((root(group),), splits.get(root(group))) for group in parents}


def _inseparable(images: Iterable[CheckedImage], splits: Splits) -> Iterable[list[CheckedImage]]:
    return sets_of_copies(images, copies_key if splits.keep_similar_together else attrgetter("sha256"))


def _together(copies: list[CheckedImage], splits: Splits, ties: Mapping[str, Tie]) -> list[CheckedImage]:
    tie = _tie(copies, splits)
    first = min(copies, key=attrgetter("sha256"))  # It stays where it would be without the others.

    def place(image: CheckedImage) -> CheckedImage:
        group = group_of(image, splits)
        if group is None and (tie.split or not tie.groups):
            return replace(image, split=tie.split, split_hash=group_hash(first, splits.seed))
        group = tie.groups[0] if group is None else group
        (group,), split = ties.get(group, Tie((group,), None))
        return replace(image, group=group, split=_deciding([split, tie.split]))  # Even if the tie was left out.

    return [image if image.split else place(image) for image in copies]


def _tie(copies: list[CheckedImage], splits: Splits) -> Tie:
    groups = {group_of(image, splits) for image in copies if not image.split}
    return Tie(tuple(sorted(group for group in groups if group is not None)), _deciding(i.split for i in copies))


def _deciding(declared: Iterable[str | None]) -> str | None:
    """Returns test before val before train, so that nothing is trained on that is also scored on."""
    return max(filter(None, declared), key=evaluation_order, default=None)


def group_of(image: CheckedImage, splits: Splits) -> str | None:
    match = _search(splits.group_by, image.filename) if splits.group_by else None
    captures = [capture for capture in match.groups() or [match[0]] if capture is not None] if match else []
    return "\0".join(captures) if captures else image.group


def _search(pattern: str, name: str) -> regex.Match[str] | None:
    """Searches with `regex`, which unlike `re` can give up on a pattern that backtracks."""
    for _ in range(_ATTEMPTS):  # A busy machine can stall one.
        with suppress(TimeoutError):
            return _compiled(pattern).search(name, timeout=_SECONDS_A_SEARCH, concurrent=False)
    raise ConfigError(
        f"splits.group_by: {quoted(pattern)} backtracks without end on {quoted(name)}. "
        "Take out the repeat within a repeat, as in (a+)+, or drop it with --set splits.group_by=null"
    )
