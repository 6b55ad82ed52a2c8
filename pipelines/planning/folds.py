"""Deals groups of images out to the folds of a cross-validation, evenly in images and in each class."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from boxwright.schemas.objects import CheckedImage

_NEGATIVES = ""  # Images with no boxes count as a class.

Amounts = Counter[tuple[str, str]]  # By class, and "images" or "boxes".


class ImageClasses(Struct, frozen=True, array_like=True, gc=False):
    group: int  # A seeded hash.
    boxes: dict[str, int]  # By class.
    fold: int | None = None  # The one that it keeps from an earlier build.


def count_classes(group: int, image: CheckedImage, fold: int | None = None) -> ImageClasses:
    return ImageClasses(group, Counter(box.label for box in image.boxes), fold)


def deal(images: Sequence[ImageClasses], count: int) -> dict[int, int]:
    """Returns the fold, from 0, of each group that needs one.

    Large groups go first, then those with the rarest classes and the most boxes, while there is still room to choose.
    Each goes to the fold that has the least of what it brings, among those that it fits in.
    """
    groups: dict[int, list[ImageClasses]] = defaultdict(list)
    kept: list[list[ImageClasses]] = [[] for _ in range(count)]
    for image in images:
        (groups[image.group] if image.fold is None else kept[image.fold]).append(image)
    totals, in_folds = _amounts(images), list(map(_amounts, kept))

    def turn(group: int) -> tuple[int, int, int, int]:
        rarest = min(totals[name, "images"] for image in groups[group] for name in image.boxes or [_NEGATIVES])
        return -len(groups[group]), rarest, -sum(sum(image.boxes.values()) for image in groups[group]), group

    least, spare = divmod(len(images), count)
    sizes, dealt = list(map(len, kept)), {}
    held = {key: [amounts[key] for amounts in in_folds] for key in totals}
    for group in sorted(groups, key=turn):
        size, amounts = len(groups[group]), sorted(_amounts(groups[group]).items())
        room = least + (sum(filled > least for filled in sizes) < spare)
        fitting = [fold for fold in range(count) if sizes[fold] + size <= room] or [sizes.index(min(sizes))]
        costs = {fold: sum(amount * held[key][fold] / totals[key] for key, amount in amounts) for fold in fitting}
        dealt[group] = chosen = min(fitting, key=lambda fold: (costs[fold], sizes[fold]))
        sizes[chosen] += size
        for key, amount in amounts:
            held[key][chosen] += amount
    return dealt


def _amounts(images: Iterable[ImageClasses]) -> Amounts:
    amounts: Amounts = Counter()
    for image in images:
        for name, boxes in (image.boxes or {_NEGATIVES: 1}).items():
            amounts[name, "images"] += 1
            amounts[name, "boxes"] += boxes
    return amounts
