"""What changed from one dataset to another."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import msgspec
from msgspec import Struct

from boxwright.dataset.box_changes import BoxChange, box_changes
from boxwright.dataset.journal import require_settled
from boxwright.dataset.manifest import Manifest, read_manifest
from boxwright.dataset.sameness import ComparedBox, boxes_of, compared_boxes, labels_digest
from boxwright.dataset.shards import Shards, by_preference
from boxwright.records.registry import FORMATS
from boxwright.schemas.objects import RecordKey
from boxwright.schemas.summary import CHANGE_KINDS
from boxwright.schemas.text import quoted, tile_name


class Image(Struct, frozen=True, omit_defaults=True):
    source: str
    filename: str
    split: str
    boxes: int
    tile: tuple[int, int] | None = None  # Its origin, if the record is a tile.


class Change(Struct, frozen=True, omit_defaults=True):
    before: Image
    after: Image
    boxes: tuple[BoxChange, ...] = ()  # Only among the relabelled.


class LabelChanges(Struct, frozen=True):
    added: dict[str, int]
    removed: dict[str, int]
    renumbered: dict[str, tuple[int, int]]


class Difference(Struct, frozen=True, omit_defaults=True):
    added: list[Image]
    removed: list[Image]
    relabelled: list[Change]
    moved: list[Change]
    replaced: list[Change]  # The pixels differ.
    unchanged: int
    labels: LabelChanges
    has_tiles: bool = False  # One of the datasets has.

    @property
    def is_empty(self) -> bool:
        return not any(getattr(self, kind) for kind in CHANGE_KINDS) and self.labels == LabelChanges({}, {}, {})


class _Seen(NamedTuple):
    image: Image
    digest: str  # Of the boxes.
    packed: bytes  # Its `ComparedBox`es, which as objects would take far more memory.
    sha256: str

    @property
    def boxes(self) -> list[ComparedBox]:
        return msgspec.msgpack.decode(self.packed, type=list[ComparedBox])


def compare(before: str, after: str) -> Difference:
    for folder in (before, after):
        require_settled(folder)
    manifests = read_manifest(before), read_manifest(after)
    shared = [name for name in manifests[0].formats if name in manifests[1].formats and name in FORMATS.built_in]
    formats = [next(iter(by_preference(shared or manifest.formats)), None) for manifest in manifests]
    old, new = map(_images, (before, after), manifests, formats)
    pairs = [(old[key], new[key]) for key in sorted(old.keys() & new.keys())]
    pixels_compare = formats.count("ofrecord") != 1
    relabelled = [
        Change(a.image, b.image, tuple(box_changes(a.boxes, b.boxes))) for a, b in pairs if a.digest != b.digest
    ]
    moved = [Change(a.image, b.image) for a, b in pairs if a.image.split != b.image.split]
    replaced = [Change(a.image, b.image) for a, b in pairs if pixels_compare and a.sha256 != b.sha256]
    return Difference(
        [new[key].image for key in sorted(new.keys() - old.keys())],
        [old[key].image for key in sorted(old.keys() - new.keys())],
        relabelled,
        moved,
        replaced,
        len(pairs) - len({change.after for change in chain(relabelled, moved, replaced)}),
        _label_changes(manifests[0].labels, manifests[1].labels),
        any(key.part for key in chain(old, new)),
    )


def describe(difference: Difference) -> Iterator[str]:
    labels = difference.labels
    yield from (f"added       {_name(image)} ({image.split})" for image in difference.added)
    yield from (f"removed     {_name(image)} ({image.split})" for image in difference.removed)
    for change in difference.relabelled:
        yield f"relabelled  {_name(change.after)} (boxes: {change.before.boxes} -> {change.after.boxes})"
        yield from (f"              {box.describe()}" for box in change.boxes)
    for change in difference.moved:
        yield f"moved       {_name(change.after)} ({change.before.split} -> {change.after.split})"
    yield from (f"replaced    {_name(change.after)} (other pixels)" for change in difference.replaced)
    yield from (f"class       {quoted(name)} added as {number}" for name, number in labels.added.items())
    yield from (f"class       {quoted(name)} removed, was {number}" for name, number in labels.removed.items())
    yield from (
        f"class       {quoted(name)} renumbered {old} -> {new}" for name, (old, new) in labels.renumbered.items()
    )
    counts = [f"{len(found):,} {kind}" for kind in CHANGE_KINDS if (found := getattr(difference, kind))]
    noun = "Records" if difference.has_tiles else "Images"
    yield f"{noun}: {', '.join((*counts, f'{difference.unchanged:,} unchanged'))}."


def _name(image: Image) -> str:
    return f"{image.source}: {tile_name(image.filename, image.tile)}"


def _images(folder: str, manifest: Manifest, format: str | None) -> dict[RecordKey, _Seen]:
    shards, images = Shards(folder, manifest, format), {}
    for entry in shards.entries:
        for record in shards.scan(entry):
            boxes = compared_boxes(boxes_of(record, manifest.shapes), (record.width, record.height))
            image = Image(
                record.source, record.filename, entry.split or "", len(boxes), record.tile and record.tile[:2]
            )
            digest = labels_digest(boxes)
            images[RecordKey.of(record)] = _Seen(image, digest, msgspec.msgpack.encode(boxes), record.sha256)
    return images


def _label_changes(old: dict[str, int], new: dict[str, int]) -> LabelChanges:
    return LabelChanges(
        {name: number for name, number in new.items() if name not in old},
        {name: number for name, number in old.items() if name not in new},
        {name: (old[name], number) for name, number in new.items() if old.get(name, number) != number},
    )
