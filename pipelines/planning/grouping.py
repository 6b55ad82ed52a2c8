"""Decides which images must share a split: copies, near-copies if that is asked for, and those of one `group_by`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import regex
from msgspec.structs import replace

from boxwright.pipelines.planning.splitting import group_hash
from boxwright.schemas.config import Splits
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.splits import evaluation_order
from boxwright.schemas.text import quoted

_SECONDS_A_SEARCH, _ATTEMPTS = 0.05, 10
_compiled = cache(regex.compile)


class Tie(NamedTuple):
    """Groups of `group_by` that near-copies bind to each other, or to a declared split."""

    groups: tuple[str, ...]  # Sorted.
    split: str | None


def copies_key(image: CheckedImage) -> str:
    """Returns what an image has in common with all its copies, and with its near-copies where those are known."""
    return image.sha256 if image.cluster is None else str(image.cluster)


def sets_of_copies(images: Iterable[CheckedImage]) -> Iterable[list[CheckedImage]]:
    by_key = defaultdict(list)
    for image in images:
        by_key[copies_key(image)].append(image)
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
    if splits.keep_similar_together:
        return [image for copies in sets_of_copies(images) for image in _together(copies, splits, ties)]
    if not splits.ratios:
        return images
    declared = sorted((image for image in images if image.split), key=lambda image: evaluation_order(image.split or ""))
    split_of_copies = {image.sha256: image.split for image in declared}

    def place(image: CheckedImage) -> CheckedImage:
        if split := split_of_copies.get(image.sha256):
            return replace(image, split=split)
        return replace(image, group=_group_in(image.filename, splits.group_by)) if splits.group_by else image

    return [image if image.split else place(image) for image in images]


def find_ties(images: Sequence[CheckedImage], splits: Splits) -> Iterator[Tie]:
    ties = (_tie(copies, splits) for copies in sets_of_copies(images) if len(copies) > 1)
    return (tie for tie in ties if len(tie.groups) + bool(tie.split) > 1)


def join_ties(ties: Iterable[Tie]) -> dict[str, Tie]:
    """Returns, for each tied group, the first group and the split of all that it is tied to, directly or not."""
    parents: dict[str, str] = {}

    def root(group: str) -> str:
        while parents.setdefault(group, group) != group:
            parents[group] = parents[parents[group]]  # This keeps the paths short.
            group = parents[group]
        return group

    distinct, declared = set(ties), defaultdict(list)
    for tie in distinct:
        roots = set(map(root, tie.groups))
        parents.update(dict.fromkeys(roots, min(roots)))
    for tie in distinct:
        declared[root(tie.groups[0])].append(tie.split)
    joined = {first: Tie((first,), _deciding(splits)) for first, splits in declared.items()}
    return {group: joined[root(group)] for group in parents}


def _together(copies: list[CheckedImage], splits: Splits, ties: Mapping[str, Tie]) -> list[CheckedImage]:
    tie = _tie(copies, splits)
    groups, split = ties.get(tie.groups[0], tie) if tie.groups else tie
    if split:
        return [image if image.split else replace(image, split=split) for image in copies]
    if groups:
        return [replace(image, group=groups[0]) for image in copies]
    # One of them stays where it would be without the others.
    split_hash = group_hash(min(copies, key=lambda image: image.sha256), splits.seed)
    return [replace(image, split_hash=split_hash) for image in copies]


def _tie(copies: list[CheckedImage], splits: Splits) -> Tie:
    names = [image.filename for image in copies if not image.split]
    groups = {_group_in(name, splits.group_by) for name in names} if splits.group_by else set()
    return Tie(tuple(sorted(group for group in groups if group is not None)), _deciding(i.split for i in copies))


def _deciding(declared: Iterable[str | None]) -> str | None:
    """Returns test before val before train, so that nothing is trained on that is also scored on."""
    return max(filter(None, declared), key=evaluation_order, default=None)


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
