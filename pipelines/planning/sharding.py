"""Puts a split's images in a seeded order and cuts it into even shards, with no step that sees them all."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from msgspec import Struct

from boxwright.pipelines.statistics.census import Census, SplitCensus
from boxwright.records.fields import TILE_NAMES, optional_fields_of
from boxwright.records.format import Shard
from boxwright.schemas.config import Output
from boxwright.schemas.hashing import prefix, seeded
from boxwright.schemas.objects import CheckedImage

SHARD_BYTES = 128_000_000
MOST_SHARDS = 99_999  # File names have five digits.
_LARGEST_OWN_ID = 1 << 24  # Some trainers parse source_id as a float32.
# An image whose tiles lie in two tasks is decoded by both. So a task takes enough shards to hold this many images.
_IMAGES_PER_TASK = 8
_BYTES_PER_PIXEL = {"jpeg": 0.5, "png": 1.6}  # Typical of photos that we encode.


class SplitLayout(Struct, frozen=True):
    name: str
    starts: tuple[int, ...]  # The rank of the first image of each hash prefix, and last the number of images.
    shards: int
    first_shard: int  # Among the shards of all splits.
    first_id: int | None  # The source_id of the first image; None where images keep their own.
    shards_per_task: int = 1

    def task_of(self, shard: int) -> int:
        """Returns the first of the neighbouring shards that one task writes. Both count among those of all splits."""
        return shard - (shard - self.first_shard) % self.shards_per_task

    def shard_of(self, rank: int) -> int:
        return ((rank + 1) * self.shards - 1) // self.starts[-1]

    def shard(self, index: int) -> Shard:
        images = self.starts[-1]
        return Shard(self.name, index, self.shards, (index + 1) * images // self.shards - index * images // self.shards)


class Placed(Struct, frozen=True, array_like=True, gc=False):
    shard: int  # Among the shards of all splits.
    rank: int  # In its split.
    source_id: int
    image: CheckedImage


def order_hash(image: CheckedImage, seed: int) -> int:
    """The tiles of an image share it. They then follow each other, and a writer decodes the image once."""
    return seeded(seed, "order", image.source, image.filename)


def content_of(image: CheckedImage, *, with_path: bool) -> tuple[object, ...]:
    """Returns all that decides an image's record. Where the file lies matters only to formats that point at it."""
    file = image.file
    place = (file.path, file.size, file.embedded_by, *file.place.values()) if with_path else None
    return image.source, image.filename, image.sha256, image.rendition, image.boxes, image.split, image.image_id, place


def own_id(image: CheckedImage) -> int | None:
    """Returns the source's id for the image, if it could serve as a source_id."""
    return image.image_id if image.image_id is not None and 0 <= image.image_id <= _LARGEST_OWN_ID else None


def count_image(image: CheckedImage, census: Census, seed: int, buckets: int, *, with_path: bool) -> int:
    """Adds an image that will be written, and has its split, to the census. Returns the prefix of its order hash."""
    if (split := census.splits.get(image.split or "")) is None:
        split = census.splits[image.split or ""] = SplitCensus()
    bucket = prefix(order_hash(image, seed), buckets)
    split.by_prefix[bucket] += 1
    split.boxes += len(image.boxes)
    split.max_boxes = max(split.max_boxes, len(image.boxes))
    split.bytes += _expected_bytes(image)
    census.classes.update([box.label for box in image.boxes])
    census.optional_fields |= optional_fields_of(image.boxes).union(TILE_NAMES if image.rendition.tile else ())
    census.add_to_digest(*content_of(image, with_path=with_path))
    return bucket


def plan_shards(
    splits: Mapping[str, SplitCensus],
    output: Output,
    buckets: int,
    *,
    own_ids: bool,
    tiled_images: Mapping[str, int] = {},
) -> dict[str, SplitLayout]:
    """`tiled_images` says, for each split of tiles, how many images they come from."""
    layouts, shards, images = {}, 0, 0
    for name, split in splits.items():
        starts = tuple(accumulate((split.by_prefix[bucket] for bucket in range(buckets)), initial=0))
        count = _shard_count(split, output)
        per_task = math.ceil(count * _IMAGES_PER_TASK / tiled_images[name]) if name in tiled_images else 1
        layouts[name] = SplitLayout(name, starts, count, shards, None if own_ids else images + 1, per_task)
        shards, images = shards + count, images + split.images
    return layouts


def place(
    images: Iterable[CheckedImage], bucket: int, layouts: Mapping[str, SplitLayout], seed: int
) -> Iterator[Placed]:
    """Gives each image its shard, rank and id. `images` are all those whose order hash has the prefix `bucket`."""
    ranks = {name: layout.starts[bucket] for name, layout in layouts.items()}
    for image in sorted(images, key=lambda image: _order(image, seed)):
        layout = layouts[image.split or ""]
        rank = ranks[layout.name]
        ranks[layout.name] += 1
        source_id = image.image_id or 0 if layout.first_id is None else layout.first_id + rank
        yield Placed(layout.first_shard + layout.shard_of(rank), rank, source_id, image)


def _order(image: CheckedImage, seed: int) -> tuple[int, str, str, tuple[int, ...]]:
    tile = image.rendition.tile
    return order_hash(image, seed), image.source, image.filename, (tile.y, tile.x) if tile else ()


def _shard_count(split: SplitCensus, output: Output) -> int:
    fraction = split.images / output.records_per_shard if output.records_per_shard else split.bytes / SHARD_BYTES
    return max(1, min(output.num_shards or math.ceil(fraction), split.images, MOST_SHARDS))


def _expected_bytes(image: CheckedImage) -> int:
    rendition = image.rendition
    if rendition.reencode:
        return int(rendition.width * rendition.height * _BYTES_PER_PIXEL[rendition.encoding])
    return image.file.size
