"""What a build tells people: on the terminal, and in the report."""

from typing import Literal, get_args

from msgspec import Struct

from boxwright.schemas.findings import Code, Finding
from boxwright.schemas.manifest import ImageCounts, SplitCounts
from boxwright.schemas.objects import ImageFile
from boxwright.schemas.shapes import DatasetShapes, Keypoints, Mask, Points
from boxwright.schemas.text import share, some

ChangeKind = Literal["added", "removed", "relabelled", "moved", "replaced"]
CHANGE_KINDS: tuple[ChangeKind, ...] = get_args(ChangeKind)


class DrawnMask(Struct, frozen=True, array_like=True, gc=False):
    """A mask to draw. It may be unchecked, so its run lengths must not reach a library."""

    mask: Mask
    polygon_size: tuple[float, float]  # The picture's width and height in the units of the polygons, before turning.
    runs_size: tuple[int, int]  # The same for the run lengths.
    orientation: int = 1  # The EXIF orientation to undo.


class DrawnShapes(Struct, frozen=True, array_like=True, gc=False):
    """Keypoints and corners are fractions of the upright picture. They may be outside, not finite, or too few."""

    mask: DrawnMask | None = None
    keypoints: Keypoints | None = None
    corners: Points | None = None


class DrawnBox(Struct, frozen=True, array_like=True, gc=False):
    """A box to draw, in finite fractions of the upright picture. It may be inverted, empty or outside."""

    label: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    shapes: DrawnShapes | None = None


class Reading(Struct, frozen=True, array_like=True, gc=False):
    """One of two ways to place an image's boxes."""

    words: str
    setting: str  # The `--set` that chooses it.
    in_use: bool


class Copy(Struct, frozen=True, array_like=True, gc=False):
    """What tells one of several copies from the others."""

    source: str
    classes: tuple[tuple[str, int], ...]  # Each with its number of boxes, by name.
    kept: bool  # Whether `skip` keeps it.


class FindingImage(Struct, frozen=True, array_like=True, gc=False):
    """A picture that shows a finding. Its file has not necessarily been decoded, and may be damaged."""

    filename: str
    file: ImageFile
    orientation: int = 1  # The EXIF orientation to undo.
    split: str | None = None
    faulty: tuple[DrawnBox, ...] = ()
    others: tuple[DrawnBox, ...] = ()  # Some of the image's other boxes.
    box_count: int = 0  # How many boxes the image really has.
    reading: Reading | None = None
    copy: Copy | None = None


class Case(Struct, frozen=True):
    """A finding, with what it takes to show it: one picture, a few for copies or readings, or none."""

    finding: Finding
    pictures: tuple[FindingImage, ...] = ()
    disputed: bool = False  # It is about copies, and their labels disagree.

    @property
    def has_readings(self) -> bool:
        return any(picture.reading for picture in self.pictures)

    @property
    def compares(self) -> bool:
        """Tells whether its pictures have captions that matter even where the pixels are not drawn."""
        return any(picture.reading or picture.copy for picture in self.pictures)


class FindingCount(Struct, frozen=True):
    """All findings of one code."""

    count: int
    example: Finding


class ChangedRecord(Struct, frozen=True):
    change: ChangeKind
    source: str
    filename: str
    tile: tuple[int, int] | None  # Its origin.
    splits: tuple[str | None, str | None]  # Before and after, as is the next. None where the record is absent.
    boxes: tuple[int | None, int | None]


class Changes(Struct, frozen=True):
    """How a dataset differs from the one that it replaces."""

    counts: dict[str, int]  # Of records, by kind of change.
    examples: tuple[ChangedRecord, ...]  # The first few of each kind. changes.jsonl has them all.
    has_file: bool = True  # If not, a user's own file has that name.


class Review(Struct, frozen=True):
    """What the verdict needs beside the findings."""

    # By code: the findings that were only noted, and whose fault has left the dataset all the same.
    resolved: dict[Code, int] = {}
    disputed_copies: int = 0  # Sets of identical images in the dataset whose labels disagree.
    empty_classes: int = 0  # In the label map, with no box.
    missing_classes: dict[str, tuple[str, ...]] = {}  # By split: those that only other splits have.
    near_copies: int | None = None  # Images that have a copy or a near-copy. None if they were not looked for.


class Summary(Struct, frozen=True):
    """For a refused build or a `check`, it counts what would have been written."""

    images: ImageCounts
    labels: dict[str, int]  # In the order of the ids.
    splits: dict[str, SplitCounts]
    findings: tuple[FindingCount, ...]  # Worst first.
    notes: tuple[str, ...]
    refusal: str | None
    complete: bool = True  # If not, a file could not be read, and many findings only follow from that.
    shapes: DatasetShapes = DatasetShapes()
    # By split that is scored on: how many of its images have a copy or a near-copy in another. Only those with any.
    leaked: dict[str, int] = {}
    left_out: dict[str, int] = {}  # The rejected and skipped images by finding code or config key, commonest first.
    source_classes: dict[str, dict[str, int]] = {}  # Boxes by DATASET or entry of `sources`, if there are several.
    same_scene: dict[str, int] = {}  # As `leaked`, for the frames of a long video or a fixed camera.
    has_similar_file: bool = False  # similar.jsonl is written, and lists some group.
    tiled_images: dict[str, int] = {}  # By split, if the records are tiles: the images that they come from.
    review: Review = Review()
    changes: Changes | None = None  # None unless it replaces a dataset with other records.
    limit: int | None = None  # The value of --limit, which makes the build a trial.

    @property
    def records(self) -> int:
        return sum(split.images for split in self.splits.values())

    @property
    def leak_warning(self) -> str | None:
        sentences = (
            ("The scores will be too good: copies or near-copies in other splits affect", self.leaked),
            ("Other splits have frames of the same video or fixed camera as", self.same_scene),
        )
        return " ".join(f"{words} {self._shares(counts)}." for words, counts in sentences if counts) or None

    def _shares(self, counts: dict[str, int]) -> str:
        images = {name: split.images for name, split in self.splits.items()} | self.tiled_images
        # Copies are counted before tiling, which may then leave out an image, or even a whole split.
        sizes = ((name, count, max(count, images.get(name, 0))) for name, count in counts.items())
        return some([f"{share(count, size)} of {name} ({count:,} of {size:,})" for name, count, size in sizes])
