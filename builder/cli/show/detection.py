"""Finds the image and the boxes in a record, from whichever keys its writer gave it."""

from contextlib import suppress
from itertools import zip_longest
from typing import Any, NamedTuple

from boxwright.builder.cli.show.reading import AnyRecord

Corners = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax.

_IMAGE_KEY = "image/encoded"
_CORNER_KEYS = tuple(f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax"))
_TEXT_KEY = "image/object/class/text"
_ID_KEYS = ("image/object/class/label", "image/object/bbox/label", "objects/label")
_TFDS_BOXES = "objects/bbox"  # TensorFlow Datasets: ymin, xmin, ymax and xmax of one box after another.
_IMAGE_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")
NUMBER_KINDS = ("float", "double", "int32", "int64")


class Detection(NamedTuple):
    filename: str | None
    size: tuple[int, int] | None  # Unknown if the record has neither a size nor a readable image.
    classes: list[str]
    fractions: list[Corners]
    image: bytes | None
    used_keys: set[str]  # The features that the fields above already show.

    def boxes(self, size: tuple[int, int]) -> list[Corners]:
        width, height = size
        return [(x0 * width, y0 * height, x1 * width, y1 * height) for x0, y0, x1, y1 in self.fractions]


def has_boxes(record: AnyRecord) -> bool:
    """Tells whether the record has features for boxes, even empty ones."""
    return any(key in record.features for key in (*_CORNER_KEYS, _TFDS_BOXES))


def find_detection(record: AnyRecord) -> Detection | None:
    """Returns None if the record has neither an image nor boxes, or if its corners do not add up to boxes."""
    reader = _Reader(record)
    image, fractions = reader.image(), reader.fractions()
    if fractions is None or (image is None and not has_boxes(record)):
        return None
    names = reader.first("image/filename", "image/source_id", kinds=("bytes",))
    return Detection(
        _text(names[0]) if names else None,
        reader.size() or _read_size(image),
        reader.classes(len(fractions)),
        fractions,
        image,
        reader.used,
    )


class _Reader:
    """Reads the parts of a detection, and notes which features it used."""

    def __init__(self, record: AnyRecord) -> None:
        self._record = record
        self.used: set[str] = set()

    def first(self, *keys: str, kinds: tuple[str, ...] = NUMBER_KINDS) -> list[Any]:
        """Returns the values of the first key that has some of the right kind."""
        for key in filter(self._record.features.__contains__, keys):
            kind, values = self._record.features[key]
            if not values:
                self.used.add(key)
            elif kind in kinds:
                self.used.add(key)
                return list(values)
        return []

    def image(self) -> bytes | None:
        look_alikes = (
            key
            for key, (kind, values) in self._record.features.items()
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
        unread = not flat and any(key in self._record.features and key not in self.used for key in _CORNER_KEYS)
        return None if unread else corners

    def size(self) -> tuple[int, int] | None:
        sides = self.first("image/width")[:1] + self.first("image/height")[:1]
        return (int(sides[0]), int(sides[1])) if len(sides) == 2 and all(1 <= n < 2**31 for n in sides) else None

    def classes(self, count: int) -> list[str]:
        """Returns each box's name, or else the label map's name for its id, or else the id."""
        names = [_text(text) for text in self.first(_TEXT_KEY, kinds=("bytes",))]
        ids = [self._record.class_names.get(number, str(number)) for number in self.first(*_ID_KEYS)]
        # The ids are worth seeing beside the names, and so are names that do not pair up with the boxes.
        self.used -= {*_ID_KEYS} if len(names) == count else {*_ID_KEYS, _TEXT_KEY}
        return [name or by_id for name, by_id, _ in zip_longest(names, ids, [""] * count, fillvalue="")][:count]


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def _read_size(image: bytes | None) -> tuple[int, int] | None:
    if image:
        from boxwright.imaging.pictures import open_picture  # Slow to import, and most records state their size.

        with suppress(OSError, SyntaxError, ValueError), open_picture(image) as picture:
            return picture.size
    return None
