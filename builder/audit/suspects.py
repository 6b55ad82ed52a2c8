"""What the audit says about one box."""

from enum import StrEnum

from msgspec import Struct

Corners = tuple[float, float, float, float]  # Pixel xmin, ymin, xmax, ymax.


class Reason(StrEnum):
    # From a model's predictions.
    WRONG_CLASS = "wrong-class"
    MISSING_BOX = "missing-box"
    LOOSE_BOX = "loose-box"
    NOT_DETECTED = "not-detected"
    # From the boxes' looks and geometry.
    OTHER_CLASS = "looks-like-other-class"
    BACKGROUND = "looks-like-background"
    ODD_SIZE = "odd-size"
    ODD_SHAPE = "odd-shape"
    ODD_IMAGE = "odd-image"
    ODD_LOOKS = "odd-looks"
    # Not suspect.
    NONE = "none"
    NOT_JUDGED = "not-judged"


class Verdict(Struct, frozen=True, gc=False):
    image: int  # Its place in the table.
    box: int | None  # Its place in the record. None for a missing box.
    label: str
    corners: Corners
    score: float  # From 0 to 1. It orders the boxes, and is no probability.
    reason: Reason
    explanation: str
    suggested_label: str | None = None
    suggested_corners: Corners | None = None

    @property
    def is_suspect(self) -> bool:
        return self.reason not in (Reason.NONE, Reason.NOT_JUDGED)
