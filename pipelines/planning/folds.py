"""Deals groups of images out to the folds of a cross-validation, evenly in images and in each class."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from boxwright.schemas.objects import CheckedImage

_NEGATIVES = ""  # Images with no boxes count as a class.

Amounts = Counter[tuple[str, str]]  # By class, and "images" or "boxes".


class ImageClasses(Struct, frozen=True, array_like=True, gc=False):
    group: int  # A seeded hash.
    boxes: dict[str, int]  # By class.


def count_classes(group: int, image: CheckedImage) -> ImageClasses:
    return ImageClasses(group, Counter(box.label for box in image.boxes))


def deal(images: Iterable[ImageClasses], count: int) -> dict[int, int]:
    """Returns each group's fold, from 0.

    Large groups go first, then those with the rarest classes and the most boxes, while there is still room to choose.
    Each goes to the fold that has the least of what it brings, among those that it fits in.
    """
    groups: dict[int, list[ImageClasses]] = defaultdict(list)
    for image in images:
        groups[image.group].append(image)
    totals = _amounts(image for members in groups.values() for image in members)

    def turn(group: int) -> tuple[int, int, int, int]:
        rarest = min(totals[name, "images"] for image in groups[group] for name in image.boxes or [_NEGATIVES])
        return -len(groups[group]), rarest, -sum(sum(image.boxes.values()) for image in groups[group]), group

    least, spare = divmod(sum(map(len, groups.values())), count)
    sizes, dealt = [0] * count, {}
    held = {key: [0] * count for key in totals}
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
