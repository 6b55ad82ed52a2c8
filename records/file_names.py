"""The names of exported images under `file_names: original`.

A name is the image's own, changed only as far as file systems and trainers need. Names clash if their stems differ in
no more than letter case and Unicode form: some file systems would take them for one, and YOLO has one label file for a
stem. All that clash get a suffix, so that no name passes from one picture to another as a dataset grows.
"""

import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from boxwright.annotations.listing import is_image_name
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import CheckedImage, Encoding, RecordKey

FILE_NAMES_OPTION = {"file_names": {"enum": ["id", "original"]}}

_EXTENSIONS: dict[Encoding, tuple[str, ...]] = {"jpeg": (".jpg", ".jpeg"), "png": (".png",)}
_LONGEST_STEM = 240  # In bytes. With a suffix and an extension, that stays within the usual limit of 255.
# What Windows refuses, line breaks, and the characters that stand for the bytes of a name that is not UTF-8.
_FORBIDDEN = re.compile('[\x00-\x1f\x7f-\x9f<>:"\\\\|?*\u2028\u2029\U0010fe80-\U0010feff]')
# An empty or hidden name, one that readers would trim or pass over, and Windows' devices.
_BAD_START = re.compile(r"$|[.\s]|~\$|(con|prn|aux|nul|(com|lpt)[0-9¹²³]|conin\$|conout\$) *(\.|$)", re.IGNORECASE)
_SUFFIXES = re.compile(r"(-[0-9a-f]{8})+$")


class _Name(NamedTuple):
    stem: str
    extension: str


def keeps_names(options: Mapping[str, Any]) -> bool:
    return options.get("file_names") == "original"


def clash_group(image: CheckedImage) -> str:
    """Returns a key that all records share whose names could clash, with a suffix or without."""
    return f"{image.split}/{_SUFFIXES.sub('', _folded(_own_name(image).stem))}"


def settle_names(images: Sequence[CheckedImage]) -> Iterator[tuple[CheckedImage, str, bool]]:
    """Yields each record with its name, and whether that clashed. `images` hold the whole of each `clash_group`."""
    named = [(image, _own_name(image)) for image in sorted(images, key=RecordKey.of)]
    wanted = Counter((image.split, _folded(name.stem)) for image, name in named)
    taken = set(wanted)
    for image, (stem, extension) in named:
        if clashes := wanted[image.split, _folded(stem)] > 1:
            choices = (with_suffix(stem, RecordKey.of(image), attempt) for attempt in count())
            stem = next(choice for choice in choices if (image.split, _folded(choice)) not in taken)
            taken.add((image.split, _folded(stem)))
        yield image, stem + extension, clashes


def own_stem(key: RecordKey) -> str:
    """Returns the stem that a record has unless it clashes. A tile's ends with its origin, as in `a_819_0`."""
    name = posixpath.basename(key.filename)
    stem = _FORBIDDEN.sub("_", name.rpartition(".")[0] if is_image_name(name) else name)
    # Ultralytics gives a numeric stem to `int`, which refuses numerals such as 三.
    if _BAD_START.match(stem) or (stem.isnumeric() and not stem.isdecimal()):
        stem = f"_{stem}"
    origin = f"_{key.part.replace(',', '_')}" if key.part else ""
    return stem.encode()[: _LONGEST_STEM - len(origin)].decode(errors="ignore") + origin


def with_suffix(stem: str, key: RecordKey, attempt: int = 0) -> str:
    return f"{stem}-{fingerprint(*key, attempt)[:8]}"


def _own_name(image: CheckedImage) -> _Name:
    extension, fitting = posixpath.splitext(image.filename)[1], _EXTENSIONS[image.rendition.encoding]
    return _Name(own_stem(RecordKey.of(image)), extension if extension.lower() in fitting else fitting[0])


def _folded(stem: str) -> str:
    # Windows compares names in upper case, where the dotless i meets the usual one.
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", stem).upper().casefold())
