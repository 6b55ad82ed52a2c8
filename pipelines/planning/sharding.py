"""Puts a split's images in a seeded order and cuts it into shards, with no step that sees them all."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, count as count_from, islice
from operator import itemgetter

from msgspec import Struct

from boxwright.pipelines.statistics.census import Census, SplitCensus
from boxwright.records.fields import TILE_NAMES, optional_fields_of
from boxwright.records.format import Shard
from boxwright.schemas.config import Output
from boxwright.schemas.hashing import prefix, seeded
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.splits import split_order

SHARD_BYTES = 128_000_000
MOST_SHARDS = 99_999  # File names have five digits.
_LARGEST_OWN_ID = 1 << 24  # Some trainers parse source_id as a float32.
# An image whose tiles lie in two tasks is decoded by both. So a task takes enough shards to hold this many images.
_IMAGES_PER_TASK = 8
_BYTES_PER_PIXEL = {"jpeg": 0.5, "png": 1.6}  # Typical of photos that we encode.


class SplitLayout(Struct, frozen=True, dict=True):
    """The shards of one split. Records that keep no shard from an earlier build are ranked by their order hash."""

    name: str
    sizes: dict[int, int]  # The records of each shard, by its number and in that order.
    takers: tuple[tuple[int, int], ...]  # Of each shard that takes ranked records: where its ranks end, its number.
    starts: tuple[int, ...]  # The first rank of each hash prefix.
    ids: tuple[int, ...] | None  # The first new id of each hash prefix, and the end. None if sources give the ids.
    first_shard: int  # Among the shards of all splits.
    shards_per_task: int = 1
    stable: bool = False
    capacity: int = 0  # The records that a new shard should hold.
    is_uneven: bool = False

    def task_of(self, shard: int) -> int:
        """Returns the first of the neighbouring shards that one task writes. Both count among those of all splits."""
        return shard - (shard - self.first_shard) % self.shards_per_task

    def shard_of(self, rank: int) -> int:
        return self.takers[bisect_right(self.takers, rank, key=itemgetter(0))][1]

    def shard(self, number: int, *, without_gaps: bool = False) -> Shard:
        index = self._fillers.get(number, number) if without_gaps else number
        return Shard(self.name, index, 0 if self.stable else len(self.sizes), self.sizes[number])

    @cached_property
    def _fillers(self) -> dict[int, int]:
        """The last shards, each with the number of a gap. Moving only these keeps the others' names."""
        gaps = (number for number in range(len(self.sizes)) if number not in self.sizes)
        return dict(zip((number for number in self.sizes if number >= len(self.sizes)), gaps, strict=True))


class Placed(Struct, frozen=True, array_like=True, gc=False):
    shard: int  # Among the shards of all splits.
    order: int  # Its order hash.
    source_id: int
    image: CheckedImage


def order_hash(image: CheckedImage, seed: int) -> int:
    """The tiles of an image share it. They then follow each other, and a writer decodes the image once."""
    return seeded(seed, "order", image.source, image.filename)


def content_of(image: CheckedImage, *, with_path: bool) -> tuple[object, ...]:
    """Returns all that decides an image's record. Where the file lies matters only to formats that point at it."""
    file = image.file
    place = (file.path, file.size, file.embedded_by, *file.place.values()) if with_path else None
    record = image.source, image.filename, image.sha256, image.rendition, image.boxes, image.split
    return *record, place, image.license, image.export_name


def own_id(image: CheckedImage) -> int | None:
    """Returns the source's id for the image, if it could serve as a source_id."""
    return image.image_id if image.image_id is not None and 0 <= image.image_id <= _LARGEST_OWN_ID else None


def count_image(image: CheckedImage, census: Census, seed: int, buckets: int, *, with_path: bool) -> int:
    """Adds an image that will be written, and has its split, to the census. Returns the prefix of its order hash."""
    if (split := census.splits.get(name := image.split or "")) is None:
        split = census.splits[name] = SplitCensus()
    bucket = prefix(order_hash(image, seed), buckets)
    split.by_prefix[bucket] += 1
    split.boxes += len(image.boxes)
    split.max_boxes = max(split.max_boxes, len(image.boxes))
    split.bytes += _expected_bytes(image)
    census.classes.update([box.label for box in image.boxes])
    census.optional_fields |= optional_fields_of(image.boxes).union(TILE_NAMES if image.rendition.tile else ())
    census.add_to_digest(*content_of(image, with_path=with_path), image.image_id, image.declared)
    if image.kept:
        census.history.numbered[name, bucket] += 1
        if image.kept.shard is not None:
            census.history.placed[name, bucket] += 1
            census.history.in_shard[name, image.kept.shard] += 1
    return bucket


def plan_shards(census: Census, output: Output, buckets: int, first_id: int | None) -> dict[str, SplitLayout]:
    """New records get ids from `first_id` on. With None, they keep those of their sources."""
    layouts, first_shard, history = {}, 0, census.history
    for name in sorted(census.splits, key=split_order):
        split = census.splits[name]
        unplaced, unnumbered = (
            [split.by_prefix[bucket] - done[name, bucket] for bucket in range(buckets)]
            for done in (history.placed, history.numbered)
        )
        kept = {number: records for (owner, number), records in sorted(history.in_shard.items()) if owner == name}
        count = _shard_count(split, output)
        capacity = _capacity(split, output)
        added = _added_to(kept, sum(unplaced), capacity) if kept else dict(enumerate(_evenly(split.images, count)))
        sizes = {number: kept.get(number, 0) + added.get(number, 0) for number in sorted(kept | added)}
        tiled = census.tiled_images[name]
        layouts[name] = SplitLayout(
            name,
            sizes,
            takers=tuple(zip(accumulate(added.values()), added, strict=True)),
            starts=tuple(accumulate(unplaced, initial=0)),
            ids=None if first_id is None else tuple(accumulate(unnumbered, initial=first_id)),
            first_shard=first_shard,
            shards_per_task=math.ceil(len(sizes) * _IMAGES_PER_TASK / tiled) if tiled else 1,
            stable=output.stable,
            capacity=capacity,
            is_uneven=bool(kept) and _is_uneven(list(sizes.values()), capacity, output),
        )
        first_shard += max(sizes) + 1
        first_id = first_id and first_id + sum(unnumbered)
    return layouts


def place(
    images: Iterable[CheckedImage], bucket: int, layouts: Mapping[str, SplitLayout], seed: int
) -> Iterator[Placed]:
    """Gives each image its shard and id. `images` are all those whose order hash has the prefix `bucket`."""
    ranks = {name: count_from(layout.starts[bucket]) for name, layout in layouts.items()}
    ids = {name: count_from(layout.ids[bucket]) for name, layout in layouts.items() if layout.ids}
    for row in sorted((Placed(0, order_hash(image, seed), 0, image) for image in images), key=record_order):
        image = row.image
        layout, kept = layouts[image.split or ""], image.kept
        number = kept.shard if kept and kept.shard is not None else layout.shard_of(next(ranks[layout.name]))
        source_id = kept.source_id if kept else next(ids[layout.name]) if layout.ids else image.image_id or 0
        yield Placed(layout.first_shard + number, row.order, source_id, image)


def record_order(row: Placed) -> tuple[int, int, str, str, tuple[int, ...]]:
    tile = row.image.rendition.tile
    return row.shard, row.order, row.image.source, row.image.filename, (tile.y, tile.x) if tile else ()


def _shard_count(split: SplitCensus, output: Output) -> int:
    fraction = split.images / output.records_per_shard if output.records_per_shard else split.bytes / SHARD_BYTES
    return max(1, min(output.num_shards or math.ceil(fraction), split.images, MOST_SHARDS))


def _capacity(split: SplitCensus, output: Output) -> int:
    if output.num_shards:
        return math.ceil(split.images / output.num_shards)
    return output.records_per_shard or math.ceil(SHARD_BYTES * split.images / max(1, split.bytes))


def _evenly(records: int, shards: int) -> list[int]:
    return [(index + 1) * records // shards - index * records // shards for index in range(shards)]


def _added_to(kept: Mapping[int, int], records: int, capacity: int) -> dict[int, int]:
    """Returns how many of the new records each shard takes.

    The last shard is written again only if that saves a new one, or if it is less than half full.
    """
    last = max(kept)
    room = capacity - kept[last]
    filling = min(records, room) if records <= room or room > capacity / 2 else 0
    free = (number for number in range(MOST_SHARDS) if number not in kept)
    numbers = list(islice(free, math.ceil((records - filling) / capacity)))
    in_new = dict(zip(numbers, _evenly(records - filling, len(numbers)), strict=True))
    added = {last: records - sum(in_new.values())} | in_new
    return {number: count for number, count in added.items() if count}


def _is_uneven(sizes: Sequence[int], capacity: int, output: Output) -> bool:
    small = sum(size < capacity / 2 for size in sizes[:-1])
    return small >= max(3, len(sizes) / 4) or max(sizes) > (output.records_per_shard or 2 * capacity)


def _expected_bytes(image: CheckedImage) -> int:
    rendition = image.rendition
    if rendition.reencode:
        return int(rendition.width * rendition.height * _BYTES_PER_PIXEL[rendition.encoding])
    return image.file.size
