"""Predictions as a file gives them, and as they fit a dataset."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import number_of
from boxwright.builder.audit.table import Floats, Integers
from boxwright.schemas.errors import DataError
from boxwright.schemas.text import quoted


class Written:
    """Collects predictions with the names and numbers that their files use."""

    def __init__(self, path: str, *, is_yolo: bool) -> None:
        self.path = path
        self.is_yolo = is_yolo  # Then boxes are fractions of the picture, and classes count from 0.
        self.has_file_names = is_yolo  # If not, `image_id` names the images.
        self.has_scores = True
        self.names: dict[str, int] = {}  # Numbers the images.
        self.name_places: list[str] = []  # Where each was first seen, for messages.
        self.class_places: dict[int, str] = {}
        self.image, self.label = array("q"), array("q")
        self.boxes, self.score = array("d"), array("d")  # A box is x, y, width and height.

    def add_image(self, name: str, place: str) -> int:
        if name not in self.names:
            self.names[name] = len(self.names)
            self.name_places.append(place)
        return self.names[name]

    def add(self, name: str, label: int, box: Sequence[float], score: float, place: str) -> None:
        """Raises UnreadableError."""
        if not all(abs(value) < 1e9 for value in box) or box[2] < 0 or box[3] < 0:
            raise UnreadableError(
                f"The box has x, y, width and height {', '.join(f'{value:g}' for value in box)}.",
                "Give finite numbers, and no negative size.",
            )
        if not 0 <= score <= 1:
            raise UnreadableError(f"The confidence is {score:g}.", "Give a number from 0 to 1.")
        self.class_places.setdefault(label, place)
        self.image.append(self.add_image(name, place))
        self.label.append(label)
        self.boxes.extend(box)
        self.score.append(score)


class Predictions(NamedTuple):
    """The arrays have a row for each prediction, and count as those of a `Table` do."""

    image: Integers
    corners: Floats
    label: Integers
    score: Floats
    splits: Sequence[str] = ()  # Those that the model was run on.
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def refusal(place: str, problem: str, remedy: str) -> DataError:
    return DataError(f"{place}: {problem} {remedy}".strip())


def as_number(value: object, what: str, decimal: str | None = None) -> float:
    """Raises UnreadableError. `what` names the value in the message."""
    if type(value) is float:
        return value
    try:
        return number_of(value, decimal)
    except UnreadableError:
        raise UnreadableError(f"{what} has {quoted(value)}, which is not a number.") from None


def bounds(points: Sequence[float]) -> list[float]:
    """Returns x, y, width and height of the box round points that are given as x, y, x, y and so on."""
    if any(map(math.isnan, points)):  # min and max would pass over it.
        return [math.nan] * 4
    xs, ys = points[::2], points[1::2]
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
