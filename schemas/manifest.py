"""The parts of a manifest. `dataset.manifest` has the whole, and reads it."""

from msgspec import Struct

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
GENERATOR = "boxwright"
SIGNATURE = f'"generator": "{GENERATOR}"'.encode()  # As our JSON files spell it.


class FileEntry(Struct, frozen=True, omit_defaults=True):
    path: str  # Below the dataset's folder, with forward slashes.
    bytes: int
    crc32c: str  # Eight hexadecimal digits.
    format: str | None = None
    split: str | None = None
    records: int | None = None  # Only for a shard.
    # It lists further files, a `FileEntry` a line, with paths that start at the build's folder.
    # Formats with a file per image use this to keep the manifest small.
    inventory: bool = False


class ImageCounts(Struct, frozen=True):
    read: int
    written: int
    rejected: int
    skipped: int


class SplitCounts(Struct, frozen=True):
    images: int  # Its records, so with tiles the number of tiles.
    boxes: int
    max_boxes: int  # In one record.
    shards: int


class Stable(Struct, frozen=True):
    """What a stable dataset passes on to its next build."""

    content: str  # A digest of all that decided it, apart from the builds before.
    next_id: int  # No record has ever had this source_id, or a higher one.
    shards: dict[str, tuple[int, ...]]  # The numbers of each split's shards. An emptied shard leaves a gap.
    split_settings: str  # A digest of the config's `splits`.


def is_foreign(data: bytes) -> bool:
    """Tells whether another program wrote this manifest. A damaged one of ours, even an empty one, is ours."""
    signs = SIGNATURE, b'"side_files"'
    return bool(data.strip(b"\0")) and not any(sign in data for sign in signs)
