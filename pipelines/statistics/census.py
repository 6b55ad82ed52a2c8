"""The census: everything that is counted about a dataset. It grows with classes and splits, never with images."""

import heapq
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field

from boxwright.pipelines.statistics.history_census import HistoryCensus
from boxwright.pipelines.statistics.report_data import ReportData, merge_report_data
from boxwright.pipelines.statistics.sampling import finding_order as finding_order
from boxwright.pipelines.statistics.shape_census import ShapeCensus
from boxwright.schemas.findings import Code, Finding
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.source_info import License
from boxwright.schemas.summary import FindingCount

MOST_NOTES = 1000
_MOST_UNREADABLE = 20


class SplitCensus(Struct):
    boxes: int = 0
    max_boxes: int = 0
    bytes: int = 0
    by_prefix: Counter[int] = field(default_factory=Counter)  # Records, by the prefix of their order hash.

    @property
    def images(self) -> int:
        return self.by_prefix.total()


class Census(Struct):
    """`merge_censuses` adds up a new number, set or flag by itself. Only a dictionary needs a rule there."""

    splits: dict[str, SplitCensus] = {}
    rejected: int = 0
    skipped: int = 0
    unwanted: int = 0  # Of those two, the images that `labels`, a split list or a filter would have left out anyway.
    unwanted_rejected: int = 0
    left_out_by: Counter[Code] = field(default_factory=Counter)  # Images; one may count under several codes.
    reasons: Counter[str] = field(default_factory=Counter)  # The same images, each under one code or config key.
    matched_patterns: set[str] = set()  # Those of `select.include` and `select.exclude` that match some image.
    lost_splits: set[str] = set()  # Declared by images that were left out.
    declared_splits: set[str | None] = set()  # Of the images to inspect. None stands for those that declare none.
    undeclared: int = 0  # Images whose split the ratios decide.
    fingerprinted: bool = False  # Near-copies were looked for.
    in_clusters: int = 0  # Images that similar.jsonl lists.
    chained: Counter[tuple[int, str]] = field(default_factory=Counter)  # Images, by chain that was cut and by split.
    leaked: Counter[str] = field(default_factory=Counter)  # See `Summary`.
    resolved: Counter[Code] = field(default_factory=Counter)  # See `Review`, as for the next.
    disputed_copies: int = 0
    ids_unusable: bool = False  # Some image has no id of its own that could be its source_id.
    classes: set[str] = set()
    source_classes: Counter[tuple[int, str]] = field(default_factory=Counter)  # Boxes, if there are several sources.
    sound_boxes: int = 0
    shrunk_too_far: int = 0  # Those of them that are too small to learn in a picture that was shrunk.
    tiled_images: Counter[str] = field(default_factory=Counter)  # By split: the images that give at least one tile.
    tiles: Counter[str] = field(default_factory=Counter)  # By `TileCount`.
    enough_visible: set[float] = set()  # The `tiles.min_visible` that each lost object needs, to a hundredth.
    optional_fields: set[str] = set()  # Those that some record uses.
    shapes: ShapeCensus = field(default_factory=ShapeCensus)
    history: HistoryCensus = field(default_factory=HistoryCensus)
    class_ids: dict[int, set[tuple[str, int]]] = {}  # Each source's own numbering.
    licenses: set[License] = set()
    supercategories: set[tuple[int, str, str]] = set()  # Each after its source's number and its class as written.
    clashing_names: int = 0  # Records whose exported name got a suffix.
    read_sources: set[int] = set()  # Those with at least one annotation file.
    annotation_files: Counter[int] = field(default_factory=Counter)  # By source, as is the next.
    annotation_digests: Counter[int] = field(default_factory=Counter)  # A sum, so that it does not depend on the order.
    tallies: dict[Code, FindingCount] = {}
    notes: set[str] = set()
    unreadable: set[str] = set()  # Why whole files could not be read.
    digest: int = 0  # A sum of fingerprints, so that it does not depend on the order.
    report_parts: list[ReportData] = []

    def add_to_digest(self, *content: object) -> None:
        self.digest += int(fingerprint(*content), 16)

    def add_finding(self, finding: Finding) -> None:
        _add_tally(self, FindingCount(1, finding))
        self.add_to_digest(finding)


def merge_censuses(parts: Iterable[Census]) -> Census:
    total = Census()
    for part in parts:
        for name in Census.__struct_fields__:
            ours, theirs = getattr(total, name), getattr(part, name)
            if isinstance(ours, set | bool):
                ours |= theirs
            elif isinstance(ours, int | list | Counter):
                ours += theirs
            setattr(total, name, ours)
        for name, split in part.splits.items():
            merged = total.splits.setdefault(name, SplitCensus())
            merged.boxes += split.boxes
            merged.max_boxes = max(merged.max_boxes, split.max_boxes)
            merged.bytes += split.bytes
            merged.by_prefix.update(split.by_prefix)
        total.shapes.update(part.shapes)
        total.history.update(part.history)
        for source, pairs in part.class_ids.items():
            total.class_ids.setdefault(source, set()).update(pairs)
        for tally in part.tallies.values():
            _add_tally(total, tally)
    # One more than is shown, to tell that there are more. Those about a whole source tend to be the shorter ones.
    total.notes = set(heapq.nsmallest(MOST_NOTES + 1, total.notes, key=lambda note: (len(note), note)))
    total.unreadable = set(sorted(total.unreadable)[:_MOST_UNREADABLE])
    if len(total.report_parts) > 1:
        total.report_parts = [merge_report_data(total.report_parts)]
    return total


def _add_tally(census: Census, tally: FindingCount) -> None:
    code = tally.example.code
    if known := census.tallies.get(code):
        tally = FindingCount(known.count + tally.count, min(known.example, tally.example, key=finding_order))
    census.tallies[code] = tally
