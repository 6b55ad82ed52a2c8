"""A small dataset with awkward content, written straight through the formats with no pipeline."""

import hashlib

from msgspec import UNSET

from boxwright import storage
from boxwright.dataset.manifest import Manifest
from boxwright.records.folder import FormatFolder
from boxwright.records.format import Shard, WrittenShard
from boxwright.records.registry import FORMATS, make_format
from boxwright.schemas.manifest import MANIFEST_NAME, ImageCounts, SplitCounts
from boxwright.schemas.objects import CheckedBox, CheckedImage, ImageFile, Record, Rendition
from boxwright.schemas.shapes import DatasetShapes
from tests.workspace import SIZE, encoded, picture

ALL_FORMATS = tuple(FORMATS.built_in)
ODD = 'no: "犬"\\'
LABELS = {"cat": 4, "007": 7, ODD: 300}
# In a picture of 80 x 40 pixels, these are (10, 5, 40, 30) and (20, 0, 80, 40).
CAT = CheckedBox("cat", 0.125, 0.125, 0.5, 0.75, 750.0, difficult=True, truncated=True, view="Left")
CROWD = CheckedBox(ODD, 0.25, 0.0, 1.0, 1.0, 99.5, crowd=True, group_of=True, occluded=True)


def record(images, source_id, filename, boxes=(CAT,), *, source="farm", kind="JPEG", mode="RGB", size=SIZE):
    """A record whose image lies in the folder `images`."""
    image = encoded(picture(source_id, size).convert(mode), kind)
    path, digest = storage.join(str(images), f"{source_id}.image"), hashlib.sha256(image).hexdigest()
    storage.write(path, image, durable=False)
    origin = CheckedImage(source, filename, ImageFile(path), digest, Rendition(*size, kind.lower()), boxes)
    return Record(source, filename, source_id, image, kind.lower(), digest, *size, boxes, origin)


def awkward_shards(images):
    """Names that clash or lead elsewhere, and a shard that starts with an image without boxes."""
    return {
        "train": [
            [record(images, 11, "a.jpg", (CAT, CROWD)), record(images, 0, "A.jpg", ())],
            [record(images, 13, "a.jpg", (), source="zoo"), record(images, 14, "../猫.1.png", (CROWD,))],
        ],
        "val": [[record(images, 1 << 24, "deep/b.jpg")]],
    }


def numbered_shards(images, sizes, first=0):
    ids = iter(range(first, first + sum(sizes)))
    return {"train": [[record(images, next(ids), "a.jpg", size=(8, 8)) for _ in range(size)] for size in sizes]}


def write_dataset(folder, splits, formats, *, compression="none", options=None, labels=LABELS, shapes=None):
    """`splits` maps each name to its shards, each a list of records. Returns the manifest."""
    folder, details, files = str(folder), {}, []
    counts = {name: _counts(shards) for name, shards in splits.items()}
    for name in formats:
        format = make_format(name, labels, (options or {}).get(name, {}), compression, (), shapes or DatasetShapes())
        written = [
            _write_shard(FormatFolder(folder, name), format, Shard(split, index, len(shards), len(records)), records)
            for split, shards in splits.items()
            for index, records in enumerate(shards)
        ]
        finishing = FormatFolder(folder, name)
        details[name] = format.finish(finishing, written, counts)
        files += [entry for shard in written for entry in shard.files] + list(finishing.close("finish"))
    total = sum(split.images for split in counts.values())
    manifest = Manifest(
        build=hashlib.sha256(repr(files).encode()).hexdigest(),
        images=ImageCounts(total, total, 0, 0),
        labels=labels,
        splits=counts,
        findings={},
        objects=shapes or UNSET,
        formats=details,
        files=tuple(entry for entry in files if entry.records),
        side_files=tuple(entry for entry in files if not entry.records),
    )
    storage.write(storage.join(folder, MANIFEST_NAME), manifest.encode())
    return manifest


def _counts(shards):
    boxes = [len(record.boxes) for shard in shards for record in shard]
    return SplitCounts(len(boxes), sum(boxes), max(boxes, default=0), len(shards))


def _write_shard(folder, format, shard, records):
    with format.writer(folder, shard) as add:
        for one in records:
            add(one)
    return WrittenShard(shard, folder.close(shard.stem), folder.note)
