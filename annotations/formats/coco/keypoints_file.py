"""Takes keypoints from person_keypoints_X.json, in which COCO repeats the people of instances_X.json."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
from msgspec import Raw, Struct

from boxwright import storage
from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.formats.coco.keypoints import KeypointReader
from boxwright.annotations.formats.coco.values import id_of
from boxwright.annotations.json_stream import JsonStream, with_plain_keys
from boxwright.annotations.text import UnreadableError, read_blocks
from boxwright.annotations.values import finite_or_none
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Note, StrayFault
from boxwright.schemas.shapes import Keypoints
from boxwright.schemas.text import quoted

_INSTANCES = re.compile(r"(.*/)instances(_[^/]+\.json)")
_KEYPOINTS = re.compile(r"(.*/)person_keypoints(_[^/]+\.json)")

_Key = tuple[int | str, int | str, tuple[float | None, ...]]


class _Entry(Struct, gc=False):
    image_id: Any
    id: Any
    bbox: Any
    category_id: Any
    keypoints: Raw


_ENTRIES = msgspec.json.Decoder(list[_Entry])


def keypoints_file_beside(instances: str) -> str | None:
    match = _INSTANCES.fullmatch(instances)
    path = f"{match[1]}person_keypoints{match[2]}" if match else None
    return path if path and storage.stat(path) else None


def instances_file_beside(keypoints: str) -> str | None:
    match = _KEYPOINTS.fullmatch(keypoints)
    path = f"{match[1]}instances{match[2]}" if match else None
    return path if path and storage.stat(path) else None


class KeypointsFile:
    """Holds the file's keypoints until the annotation with the same image, id and bbox takes them."""

    def __init__(self, path: str, encoding: str | None, decimal: str | None) -> None:
        self._name = storage.name(path)
        self._waiting: dict[_Key, tuple[object, int | str]] = {}
        self._images: set[int | str] = set()
        categories = []
        with refuse_if_unreadable(path):
            stream = JsonStream(read_blocks(path, encoding))
            for key in stream.members():
                section = key.strip().lower() if stream.peek() == "[" else ""
                if section == "annotations":
                    for entry in chain.from_iterable(stream.batches(_ENTRIES)):
                        self._add(entry)
                elif section == "categories":
                    categories = stream.value()
                else:
                    stream.skip()
            stream.expect_end()
        self._reader, self._count = KeypointReader(categories, decimal), len(self._waiting)

    def take(self, image: int | str, at: object, bbox: object) -> Keypoints | None:
        """Returns the keypoints of that annotation, if any. Raises UnreadableError if they are not numbers."""
        self._images.add(image)
        found = self._waiting.pop(_key(image, at, bbox), None)
        try:
            return self._reader.read(*found) if found else None
        except UnreadableError as error:
            raise UnreadableError(f"In {self._name}: {error.problem}", error.remedy) from None

    def summary(self, instances: str) -> Iterator[Note | StrayFault]:
        """Says what was taken. Keypoints that are left over are a fault, unless their whole image is left out."""
        taken = f"{self._count - len(self._waiting):,} of the {self._count:,} annotations in {self._name}"
        yield Note(f"Keypoints were taken from {taken}, for those with the same id, image and bbox in {instances}.")
        yield from map(Note, sorted(self._reader.notes))
        remedy = f"Make the two files agree, or give {self._name} as the source."
        for image, at, _ in self._waiting:
            if image in self._images:
                which = f"The annotation {quoted(at)} of image {quoted(image)} in {self._name}"
                problem = f"{which} has keypoints, but no annotation here has the same id, image and bbox."
                yield StrayFault(Fault(Code.ANNOTATION_UNREADABLE, problem, remedy), at)

    def _add(self, entry: object) -> None:
        values: tuple[Any, ...]
        if type(entry) is _Entry:  # A copy lets go of the chunk that the keypoints lie in.
            values = entry.image_id, entry.id, entry.bbox, entry.category_id, entry.keypoints.copy()
        else:
            values = tuple(map(with_plain_keys(entry).get, _Entry.__struct_fields__))
        image, at, bbox, category, keypoints = values
        if keypoints:
            self._waiting[_key(id_of(image), at, bbox)] = keypoints, id_of(category)


def _key(image: int | str, at: object, bbox: object) -> _Key:
    return image, id_of(at), tuple(map(finite_or_none, bbox)) if isinstance(bbox, list | tuple) else ()
