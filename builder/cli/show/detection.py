"""Finds the image and the boxes in a record, making do with whichever keys its writer gave it."""

from contextlib import suppress
from itertools import zip_longest
from typing import Any, NamedTuple

from boxwright.builder.cli.show.rows import Row

Corners = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax.

_IMAGE_KEY = "image/encoded"
_CORNER_KEYS = tuple(f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax"))
_TEXT_KEY = "image/object/class/text"
_ID_KEYS = ("image/object/class/label", "image/object/bbox/label", "objects/label")
_TFDS_BOXES = "objects/bbox"  # TensorFlow Datasets: ymin, xmin, ymax and xmax of one box after another.
_IMAGE_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")
_NUMBERS = ("float", "double", "int32", "int64")


class Detection(NamedTuple):
    filename: str | None
    size: tuple[int, int] | None  # Unknown if the record has neither a size nor a readable image.
    classes: list[str]
    fractions: list[Corners]
    image: bytes | None
    keys: set[str]  # Of the features that went into this.

    def boxes(self, size: tuple[int, int]) -> list[Corners]:
        width, height = size
        return [(x0 * width, y0 * height, x1 * width, y1 * height) for x0, y0, x1, y1 in self.fractions]


def has_boxes(row: Row) -> bool:
    """Whether it has the keys, even if they are empty."""
    return any(key in row.features for key in (*_CORNER_KEYS, _TFDS_BOXES))


def find_detection(row: Row) -> Detection | None:
    """None if the record has neither an image nor boxes, or if its corners do not add up to boxes."""
    reader = _Reader(row)
    image, fractions = reader.image(), reader.fractions()
    if fractions is None or (image is None and not has_boxes(row)):
        return None
    names = reader.first("image/filename", "image/source_id", kinds=("bytes",))
    return Detection(
        _text(names[0]) if names else None,
        reader.size() or _measure(image),
        reader.classes(len(fractions)),
        fractions,
        image,
        reader.used,
    )


class _Reader:
    def __init__(self, row: Row) -> None:
        self._row = row
        self.used: set[str] = set()

    def first(self, *keys: str, kinds: tuple[str, ...] = _NUMBERS) -> list[Any]:
        """The values of the first key that has some of the right kind."""
        for key in keys:
            feature = self._row.features.get(key)
            if feature and (feature.kind in kinds or not feature.values):
                self.used.add(key)
                if feature.values:
                    return feature.values
        return []

    def image(self) -> bytes | None:
        look_alikes = (
            key
            for key, (kind, values) in self._row.features.items()
            if kind == "bytes" and len(values) == 1 and values[0].startswith(_IMAGE_SIGNATURES) and "mask" not in key
        )
        images = self.first(_IMAGE_KEY, *look_alikes, kinds=("bytes",))
        return images[0] if images else None

    def fractions(self) -> list[Corners] | None:
        flat = self.first(_TFDS_BOXES)
        columns = [flat[1::4], flat[0::4], flat[3::4], flat[2::4]] if flat else map(self.first, _CORNER_KEYS)
        try:
            corners = list(zip(*columns, strict=True))
        except ValueError:
            return None
        unread = not flat and any(key in self._row.features and key not in self.used for key in _CORNER_KEYS)
        return None if unread else corners

    def size(self) -> tuple[int, int] | None:
        sides = self.first("image/width")[:1] + self.first("image/height")[:1]
        return (int(sides[0]), int(sides[1])) if len(sides) == 2 and all(1 <= n < 2**31 for n in sides) else None

    def classes(self, count: int) -> list[str]:
        """Each box's name, or else the label map's name for its id, or else the id."""
        names = [_text(text) for text in self.first(_TEXT_KEY, kinds=("bytes",))]
        ids = [self._row.class_names.get(number, str(number)) for number in self.first(*_ID_KEYS)]
        # The ids are worth seeing beside the names, and so are names that do not pair up with the boxes.
        self.used -= {*_ID_KEYS} if len(names) == count else {*_ID_KEYS, _TEXT_KEY}
        return [name or by_id for name, by_id, _ in zip_longest(names, ids, [""] * count, fillvalue="")][:count]


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def _measure(image: bytes | None) -> tuple[int, int] | None:
    if image:
        from boxwright.imaging.pictures import open_picture  # Slow to import, and most records state their size.

        with suppress(OSError, SyntaxError, ValueError), open_picture(image) as picture:
            return picture.size
    return None
