"""Checks the images that YOLO takes for backgrounds because they have no label file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.formats.yolo.folders import has_image, images_for
from boxwright.annotations.naming import split_in, stem_key
from boxwright.annotations.registry import PARSERS, format_of_file
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Clues
from boxwright.schemas.objects import AnnotatedImage, Annotation
from boxwright.schemas.text import quoted

_FOR_BACKGROUNDS = re.compile(r"background|negative|empty|normal|(?<![a-z])(?:bg|neg|no|none)(?![a-z])", re.IGNORECASE)


class StrayLabels:
    """Holds files that no source reads. It opens one only when an image of the same stem lacks labels."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._unopened = defaultdict(list)
        for path in sorted(paths):
            self._unopened[stem_key(posixpath.splitext(path)[0])].append(path)
        self._names: dict[tuple[str, str | None], str] = {}  # By stem, and the folder of the file's own image if any.

    def meant_for(self, image: str) -> str | None:
        """Returns the short name of a file that may hold the labels of the image at this path."""
        for path in filter(_has_boxes, self._unopened.pop(key := stem_key(image), ())):
            folder = storage.real(images_for(storage.parent(path))) if has_image(path) else None
            self._names.setdefault((key, folder), "/".join(path.split("/")[-2:]))
        return self._names.get((key, storage.parent(image))) or self._names.get((key, None))


def is_presumed_empty(image: AnnotatedImage) -> bool:
    return image.file is not None and all(each.presumed and not each.fault for each in image.annotations)


def group_keys(image: AnnotatedImage) -> dict[str, str]:
    """Returns a key for the image's split, if it has one, and for its folder, each with its name in a message."""
    folder = image.filename.rpartition("/")[0]
    split = next((annotation.split for annotation in image.annotations if annotation.split), split_in(folder))
    keys = {f"split {image.source}/{split}": f"the split {quoted(split)}"} if split else {}
    if not _FOR_BACKGROUNDS.search(folder):
        keys[f"folder {image.source}/{folder}"] = f"the folder {quoted(folder or image.source)}"
    return keys


def with_stray_labels(image: AnnotatedImage, file: str) -> AnnotatedImage:
    problem = f"It has no label file where YOLO expects one, but {quoted(file, 300)} has its name and found no image."
    remedy = "Move those labels to their place, or give the image an empty label file if it is a background."
    return _with_fault(image, Fault(Code.IMAGE_AMBIGUOUS, problem, remedy))


def unless_among_labelled(image: AnnotatedImage, labelled: Collection[str]) -> AnnotatedImage:
    """Adds a fault unless `labelled`, the `group_keys` of all labelled images, has the image's split and folder."""
    for key, name in group_keys(image).items():
        if key not in labelled:
            return _with_fault(image, Fault(Code.SPLIT_UNLABELLED, f"No image of {name} has a label file."))
    return image


def _has_boxes(path: str) -> bool:
    if storage.is_dead_link(path) or (format := format_of_file(path)) is None:
        return False
    with suppress(ConfigError, DataError):
        fragments = PARSERS[format](Source(format, path, storage.parent(path))).parse(path)
        return any(isinstance(each, Clues) or (isinstance(each, Annotation) and each.boxes) for each in fragments)
    return True


def _with_fault(image: AnnotatedImage, fault: Fault) -> AnnotatedImage:
    first, *others = image.annotations
    return replace(image, annotations=(replace(first, fault=fault), *others))
