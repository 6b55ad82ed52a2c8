"""A config after loading: checked, with defaults filled in and every path absolute."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from boxwright.schemas.findings import RULES, Action, Code
from boxwright.schemas.limits import MAX_PIXELS
from boxwright.schemas.remedies import EVERY_SOURCE
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.splits import TEST, TRAIN

Compression = Literal["none", "gzip", "zlib"]


class Labels(Struct, frozen=True):
    map: Mapping[str, int] | None = None
    rename: Mapping[str, str] = {}
    ignore: frozenset[str] = frozenset()
    keep: frozenset[str] | None = None
    first: "Labels | None" = None  # A source's own, which apply before these.

    def resolve(self, written: str) -> str | None:
        """Returns the class's name after renaming, or None if it is left out on purpose."""
        if (given := self.first.resolve(written) if self.first else written) is None:
            return None
        name = self.rename.get(given, given)
        return None if name in self.ignore or (self.keep is not None and name not in self.keep) else name

    def of(self, source: "Source") -> "Labels":
        """Returns these labels with the source's own before them."""
        return replace(self, first=source.labels) if source.labels else self


class Source(Struct, frozen=True):
    format: str
    annotations: str  # A file, a folder or a glob.
    images: str
    split: str | None = None  # Overrides whatever the files declare.
    name: str = ""
    options: Mapping[str, Any] = {}
    split_by_folder: bool = False  # An image with no declared split takes the one that its folder names.
    key: str = EVERY_SOURCE  # How `--set` names the config's entry for it.
    shares_key: bool = False  # That entry stands for other sources too.
    found_in: str = ""  # The DATASET, or that entry's `annotations`. Each file there has to be accounted for.
    include: tuple[ShapeKind, ...] = ()  # The config's `objects.include`: the shapes that its parser is to read.
    labels: Labels | None = None


class Objects(Struct, frozen=True):
    include: tuple[ShapeKind, ...] = ()  # In the order of SHAPE_KINDS.


class FileFilter(Struct, frozen=True):
    """One entry of `select.include` or `select.exclude`: a name, a glob, or a file that lists those."""

    entry: str  # As written.
    names: Mapping[str, str]  # Each pattern as written, by every spelling of it that is looked up.
    globs: tuple[str, ...]  # The spellings that have a wildcard.
    path: str | None = None  # Of the file, if it is one.


class Select(Struct, frozen=True):
    include: tuple[FileFilter, ...] = ()  # Empty: every image.
    exclude: tuple[FileFilter, ...] = ()
    min_box_side: float = 0
    drop_similar: bool = False
    max_negatives: float | None = None
    sample: int | float | None = None  # A number of images, or a share.
    base: str = ""  # The folder at which the entries' relative paths start.


class Splits(Struct, frozen=True):
    ratios: Mapping[str, float] = {}  # Empty: everything undeclared is train.
    seed: int = 0
    method: Literal["hash", "stratified"] = "hash"
    group_by: str | None = None
    keep_similar_together: bool = False
    declared: Literal["keep", "ignore"] = "keep"
    folds: int | None = None  # With folds, `ratios` gives each an equal share.
    given_ratios: Mapping[str, float] = {}  # As written. Scaling `ratios` again could change their last digits.

    def keeps(self, declared: str | None) -> bool:
        """Tells whether an image stays in the split that it declares."""
        return self.declared == "keep" and (not self.folds or declared == TEST)


class Tiles(Struct, frozen=True):
    size: int = 1024
    overlap: float = 0.2
    min_visible: float = 0.5  # An object with a smaller share in a tile is left out of that tile.
    empty: float = 0.1  # The share of the tiles with no objects that is written.

    @property
    def stride(self) -> int:
        return max(1, round(self.size * (1 - self.overlap)))


class Images(Struct, frozen=True):
    exif: Literal["auto", "upright", "stored"] = "auto"
    max_side: int | None = None
    max_pixels: int = MAX_PIXELS
    range: tuple[float, float] | None = None  # The values of a deep image that become 0 and 255. None is `auto`.


class Validation(Struct, frozen=True):
    decode: Literal["full", "header"] = "full"
    max_rejected: float = 0.2
    policy: Mapping[Code, Action] = {}
    similar: bool = True  # Whether to report near-copies that lie in several splits.

    def action(self, code: Code) -> Action:
        return self.policy.get(code, RULES[code].default)


class Output(Struct, frozen=True):
    path: str
    formats: tuple[str, ...] = ("tfrecord",)  # Empty for `check`.
    records_per_shard: int | None = None
    num_shards: int | None = None
    compression: Compression = "none"
    options: Mapping[str, Mapping[str, Any]] = {}
    cache: bool = True
    stable: bool = False  # A rebuild keeps ids, splits and untouched shards.
    rebalance: bool = False  # With `stable`: the records are dealt into even shards again.
    allow_unsafe_publish: bool = False  # Publish on a store that has no conditional writes.


class Runner(Struct, frozen=True):
    name: str = "direct"  # direct, flink, dataflow, or another Beam runner's name.
    options: Mapping[str, Any] = {}
    arguments: tuple[str, ...] = ()  # Beam options from the command line, which override `options`.
    workers: int | None = None  # On one machine; by default one a core.
    processes: bool = False  # Beam's multi-process mode in place of threads.
    plugins: tuple[str, ...] = ()  # Distributions to send to the workers beside boxwright.


class Config(Struct, frozen=True):
    sources: tuple[Source, ...]
    output: Output
    labels: Labels = Labels()
    splits: Splits = Splits()
    images: Images = Images()
    validation: Validation = Validation()
    runner: Runner = Runner()
    limit: int | None = None
    objects: Objects = Objects()
    select: Select = Select()
    tiles: Tiles | None = None

    @property
    def may_look_for_near_copies(self) -> bool:
        return self.validation.similar or self.splits.keep_similar_together or self.select.drop_similar

    def looks_for_near_copies(self, declared: Collection[str | None]) -> bool:
        """`declared` holds the splits that the images declare, and None if some declare none."""
        splits = {*filter(None, declared), *((self.splits.ratios or [TRAIN]) if None in declared else ())}
        return self.may_look_for_near_copies and (self.select.drop_similar or len(splits) > 1)
