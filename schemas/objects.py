"""The one object model, from what a parser reads to what a format stores.

Coordinates are continuous: the origin is the picture's top left corner, x runs right and y down, and a box over
the whole picture is (0, 0, width, height). These are msgspec structs because millions of them cross shuffles.
"""

from collections.abc import Mapping
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct

from boxwright.schemas.findings import Fault
from boxwright.schemas.shapes import Attribute, Keypoints, Mask, Points

Encoding = Literal["jpeg", "png"]


class Box(Struct, frozen=True, array_like=True, gc=False):
    """One object as annotated. It may be inverted, outside the picture or not finite: the checks decide."""

    label: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    at: int | str | None = None  # Its line, or its annotation id.
    area: float | None = None  # The source's own, in square pixels.
    crowd: bool = False
    difficult: bool = False
    group_of: bool = False
    truncated: bool = False
    occluded: bool = False
    view: str = ""
    normalized: bool = False  # The corners are fractions of the picture, not pixels.
    # What only the parser can see: box-unreadable, box-empty (no geometry), label-unknown (an id with no name),
    # or box-rotated, for which the corners are those of the enclosing box.
    fault: Fault | None = None
    # Where the box only encloses a turned rectangle or an outline: a hash of that. Two such may share their corners.
    shape_hash: int = 0
    # The next three count in the same units as the box. Each of the four is kept only if `objects.include` names it.
    mask: Mask | None = None
    keypoints: Keypoints | None = None
    corners: Points | None = None  # Of a rotated box: four points, in order round it.
    attributes: Mapping[str, Attribute] | None = None


class ImageFile(Struct, frozen=True, array_like=True, gc=False):
    """Where an image's bytes are."""

    path: str
    size: int = 0  # Of the image alone, if it has an `offset` or is `packed`.
    stamp: str = ""  # Changes whenever the file does. Without one, the inspection is not cached.
    embedded_by: str = ""  # If `path` is an annotation file with the image inside: the name of its format.
    # In a file of many images, one of these two says which is meant.
    offset: int | None = None  # Its bytes lie whole in the file, from here on.
    packed: tuple[int, int] | None = None  # The block that has to be decoded for it, and its position there.

    @property
    def place(self) -> dict[str, int | tuple[int, int]]:
        """The fields that tell it from the other images of its file, if there are any."""
        if self.offset is not None:
            return {"offset": self.offset, "size": self.size}
        return {"packed": self.packed} if self.packed else {}


class SourceRecord(Struct, frozen=True, array_like=True, gc=False):
    """A record that is read as input. It brings its own image, and so is matched to no file and no other record."""

    number: int  # In its file, from 0.
    image: ImageFile | None = None  # None if it has none, and then its annotation has a fault that says why.
    source: str = ""  # The name to store as its source, in place of that of the config's source.


class Annotation(Struct, frozen=True, array_like=True, gc=False, tag=0):
    """What one place in one file says about one image. With no boxes and no fault, it declares a negative."""

    name: str | None = None  # The image's name or path, as written.
    boxes: tuple[Box, ...] = ()
    size: tuple[float, float] | None = None  # Declared (width, height); 0 where absent, None if the format has none.
    split: str | None = None  # As written.
    at: int | str | None = None
    # For a file-per-image format: the file's own path below the annotations folder, without its extension.
    stem: str | None = None
    key: str | None = None  # What `MoreBoxes` and `Membership` fragments of the same source call this image.
    image_id: int | None = None  # The source's own id, to be kept as `source_id` where possible.
    needs_membership: bool = False  # Without a `Membership`, it is image-unlisted.
    embedded: bool = False  # The annotation file holds the image too, which stands in for a missing file.
    fault: Fault | None = None  # It costs this image, and no other.
    file: str = ""  # The annotation file as findings name it. The pipeline fills this in.
    source: int = 0  # Its source's place among the config's. The pipeline fills this in too.
    path: str = ""  # Where the labelling tool had the image. It chooses among files that fit `name` equally.
    labeller: str = ""  # Tells apart the work of several people on one image, where one file holds it all.
    presumed: bool = False  # No file says that the image has no objects: it only lacks a label file.
    group: str = ""  # Images of one source with the same group share a split, as the frames of a video must.
    record: SourceRecord | None = None


class AnnotatedImage(Struct, frozen=True, array_like=True, gc=False):
    """One image with everything that any source says about it, not yet checked."""

    source: str
    filename: str  # Its real path below the source's images folder; the name as written if it was not found.
    file: ImageFile | None  # None if it was not found, and then an annotation has a fault that says why.
    annotations: tuple[Annotation, ...]


class CheckedBox(Struct, frozen=True, array_like=True, gc=False):
    """One object as stored. Corners are float32 fractions of the stored picture, and 0 <= min < max <= 1."""

    label: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    area: float  # Square pixels of the stored picture.
    crowd: bool = False
    difficult: bool = False
    group_of: bool = False
    truncated: bool = False
    occluded: bool = False
    view: str = ""
    # Each of these four is None unless the dataset includes it. Keypoints and corners are float32 fractions.
    mask: Mask | None = None
    keypoints: Keypoints | None = None
    corners: Points | None = None  # They may lie outside the picture.
    attributes: Mapping[str, Attribute] | None = None


# Gives the values of a `Box` that its `CheckedBox` starts with: all that follow `area`.
unchanged_values = attrgetter(*CheckedBox.__struct_fields__[CheckedBox.__struct_fields__.index("area") + 1 :])


class Tile(NamedTuple):
    """The part of an image that a record shows, in pixels of the upright image before any shrinking."""

    x: int
    y: int
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height


class Rendition(Struct, frozen=True, array_like=True, gc=False):
    """The picture that a record holds, and how to get it from the image file."""

    width: int
    height: int
    encoding: Encoding
    reencode: bool = False  # If not, the file's bytes are copied unchanged.
    orientation: int = 1  # The EXIF orientation to undo.
    range: tuple[float, float] | None = None  # For a deep image: the values that become 0 and 255.
    tile: Tile | None = None  # It is cut out after turning, and then shrunk to `width` and `height`.

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


class Kept(Struct, frozen=True, array_like=True, gc=False):
    """What a record keeps from the build before, in a stable dataset."""

    source_id: int
    shard: int | None  # Its number in the split. None if the record has to be placed again.


class CheckedImage(Struct, frozen=True, array_like=True, gc=False):
    """An image that passed every check, or a tile of one: all of a record but its pixels and its ids."""

    source: str
    filename: str
    file: ImageFile
    sha256: str  # Of the bytes that were inspected.
    rendition: Rendition
    boxes: tuple[CheckedBox, ...]
    split: str | None = None  # None until it is declared or assigned.
    image_id: int | None = None
    crc32c: int = 0  # Of the same bytes as `sha256`. It tells in a seventh of the time that they are still there.
    group: str | None = None  # Images with the same group share a split. With None, only its own copies do.
    declared: bool = False  # Its own annotation or source gave the split.
    # The rest serve the search for near-copies, and are None where there is none.
    fingerprint: bytes | None = None  # Until the search takes it.
    cluster: int | None = None  # From then on. Near-copies have the same one.
    chain: int | None = None  # The oversized cluster that its own was cut from, if it was.
    split_hash: int | None = None  # It decides the split, in place of a hash of the group or the bytes.
    # Only while it waits to be cut into tiles: the corners, as fractions, of the objects that the checks dropped.
    dropped: tuple[tuple[float, float, float, float], ...] = ()
    # These two are set only in a stable rebuild.
    split_kept: bool = False  # The ratios gave it, or its group, this split in an earlier build.
    kept: Kept | None = None


class Record(Struct, frozen=True, gc=False):
    """What every record format stores for one image, or for one tile."""

    source: str
    filename: str
    source_id: int
    image: bytes
    encoding: Encoding
    sha256: str  # Of `image`.
    width: int
    height: int
    boxes: tuple[CheckedBox, ...]
    origin: CheckedImage | None = None  # While writing: where the pixels came from.
    tile: Tile | None = None  # In a dataset of tiles, every record has one.


class RecordKey(NamedTuple):
    """Tells a record from all others of its dataset, and stays the same from one build to the next."""

    source: str
    filename: str
    part: str = ""  # A tile's origin, such as "819,0". Empty in a dataset without tiles.

    @classmethod
    def of(cls, image: AnnotatedImage | CheckedImage | Record) -> "RecordKey":
        if isinstance(image, AnnotatedImage):
            return cls(image.source, image.filename)
        tile = image.tile if isinstance(image, Record) else image.rendition.tile
        return cls(image.source, image.filename, f"{tile.x},{tile.y}" if tile else "")

    @property
    def words(self) -> tuple[str, ...]:
        """What is hashed for the record's place in an order or a sample. An empty part adds nothing."""
        return self if self.part else self[:2]
