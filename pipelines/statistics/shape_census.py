"""Which keypoints and which attributes the objects have, and where each was first seen."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from boxwright.schemas.objects import Annotation, CheckedImage
from boxwright.schemas.shapes import Attribute, ShapeKind, Skeleton

Key = TypeVar("Key")


class Place(NamedTuple):
    source: str
    image: str
    annotation: str


class ShapeCensus(Struct):
    """Keeps the least place for each key, so that the order in which images come does not matter."""

    offered: set[ShapeKind] = set()  # The kinds that the sources hold, included or not.
    skeletons: dict[tuple[str, Skeleton], Place] = {}  # By class. A partial one is entered name by name.
    attribute_types: dict[tuple[str, str], Place] = {}  # By the attribute's name.

    def add(self, image: CheckedImage, annotations: Sequence[Annotation]) -> None:
        place = Place(image.source, image.filename, ", ".join(sorted({each.file for each in annotations})))
        for box in image.boxes:
            if skeleton := box.keypoints and box.keypoints.skeleton:
                parts = (
                    [replace(skeleton, names=(name,)) for name in skeleton.names] if skeleton.partial else [skeleton]
                )
                for part in parts:
                    _keep_least(self.skeletons, (box.label, part), place)
            for name, value in (box.attributes or {}).items():
                _keep_least(self.attribute_types, (name, _type_of(value)), place)

    def update(self, other: "ShapeCensus") -> None:
        self.offered |= other.offered
        for skeleton, place in other.skeletons.items():
            _keep_least(self.skeletons, skeleton, place)
        for attribute_type, place in other.attribute_types.items():
            _keep_least(self.attribute_types, attribute_type, place)


def _keep_least(places: dict[Key, Place], key: Key, place: Place) -> None:
    places[key] = min(place, places.get(key, place))


def _type_of(value: Attribute) -> str:
    return "text" if isinstance(value, str) else "boolean" if isinstance(value, bool) else "number"
