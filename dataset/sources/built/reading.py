"""Turns the shards of a built dataset into fragments."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO

import msgspec
from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.registry import BUILT
from boxwright.dataset.journal import require_settled
from boxwright.dataset.manifest import Manifest, read_manifest
from boxwright.dataset.shards import Shards
from boxwright.dataset.sources.built.boxes import as_annotated
from boxwright.dataset.sources.built.scanning import Damage, open_shard, scan
from boxwright.dataset.sources.entries import TILES_NOTE, as_tile
from boxwright.dataset.sources.finder import Finder
from boxwright.records.folder import checksum
from boxwright.records.format import RecordFormat, ReferringReader, ShardReader
from boxwright.records.image_files import ImageFilesReader
from boxwright.records.registry import FORMATS
from boxwright.records.seeking import IndexedReader
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError, DataError, decoding
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import ClassIds, Fragment, HasShapes, Note
from boxwright.schemas.manifest import MANIFEST_NAME
from boxwright.schemas.objects import Annotation, ImageFile, Record, SourceRecord
from boxwright.schemas.remedies import EVERY_SOURCE, source_option
from boxwright.schemas.source_info import SourceInfo

# OFRecord turns every picture into a JPEG, and an index needs the original files.
_LAST_CHOICES = ("ofrecord", "index")
_UNSAFE_IF_DAMAGED = ("hdf5", "lance")  # Their libraries trust the file: HDF5's can loop for ever.
_READS_AT_ONCE = 16
_RESTORE = "Restore the file."


class BuiltDataset:
    def __init__(self, folder: str, source: Source) -> None:
        require_settled(folder)
        self._folder, self._source, self._manifest = folder, source, read_manifest(folder)
        shards = Shards(folder, self._manifest, source.options.get("format") or _best_format(self._manifest))
        self._format, self._format_name = shards.format, shards.format_name
        with decoding(storage.join(folder, MANIFEST_NAME)):
            self._source_info = msgspec.convert(self._manifest.formats.get("coco", {}), SourceInfo)
        self.entries = {storage.join(folder, entry.path): entry for entry in shards.entries}

    def fragments(self, path: str) -> Iterator[Fragment]:
        yield ClassIds(tuple(self._manifest.labels.items()))
        yield HasShapes(self._manifest.shapes.include)
        yield self._source_info
        entry, found = self.entries[path], storage.stat(path)
        reader = self._open(path) if found else DataError(f"{path} is missing. {_RESTORE}")
        seekable, threads = self._format.compression == "none", min(storage.concurrency(path), _READS_AT_ONCE)
        shard, is_explained = ImageFile(path, 0, found.stamp if found else "", BUILT), False
        with storage.open(path) if found else BytesIO() as file:
            finder = Finder(file, 0, found.size if found else 0)
            for number, record in enumerate(scan(reader, entry.records or 0, seekable=seekable, threads=threads)):
                annotation = Annotation(split=entry.split, at=_offset(reader, number))
                if isinstance(record, Record):
                    if isinstance(reader, ImageFilesReader):
                        annotation = replace(annotation, license=reader.license(number))
                    image = _image_file(shard, number, record, reader, finder)
                    yield from self._sound(annotation, record, SourceRecord(number, image, self._name(record.source)))
                else:
                    is_explained = True
                    yield from self._lost(annotation, path, number, record)
            # Few formats have a checksum for each record, so nothing else would show a changed box.
            if not is_explained and f"{finder.checksum():08x}" != entry.crc32c:
                raise DataError(f"{_changed(path)} {self._other_formats()}".rstrip())

    def _open(self, path: str) -> ShardReader | Damage:
        if self._format_name in _UNSAFE_IF_DAMAGED and f"{checksum(path)[1]:08x}" != self.entries[path].crc32c:
            return _changed(path)
        return open_shard(self._format, path)

    def _sound(self, annotation: Annotation, record: Record, origin: SourceRecord) -> Iterator[Fragment]:
        size = record.width, record.height
        boxes = tuple(as_annotated(box, size, self._manifest.shapes, self._source.include) for box in record.boxes)
        annotation = replace(
            annotation, name=record.filename, boxes=boxes, size=size, image_id=record.source_id, record=origin
        )
        yield from (TILES_NOTE, as_tile(annotation, *record.tile[:2])) if record.tile else (annotation,)

    def _lost(self, annotation: Annotation, path: str, number: int, damage: Damage) -> Iterator[Fragment]:
        # Findings are the same wherever the dataset lies.
        reason = str(damage).replace(storage.join(self._folder, ""), "")
        problem, _, remedy = reason.rpartition(". ") if ". " in reason else (reason.rstrip("."), "", _RESTORE)
        fault = Fault(Code.ANNOTATION_UNREADABLE, f"Record {number} cannot be read: {problem}.", remedy)
        yield replace(annotation, name=f"{self.entries[path].path}#{number}", fault=fault, record=SourceRecord(number))
        if others := self._other_formats():
            yield Note(f"Some {self._format_name} records cannot be read. {others}")

    def _other_formats(self) -> str:
        others = [source_option("format", name) for name in self._manifest.formats if name != self._format_name]
        return f"To read another of the dataset's formats, use {' or '.join(others)}" if others else ""

    def _name(self, stored: str) -> str:
        """Returns the name of a record's source. It stays, unless sources are merged or the config names this one."""
        source = self._source
        is_alone = source.key == EVERY_SOURCE and not source.shares_key
        return stored if is_alone and source.name == storage.unpacked_name(source.images) else f"{source.name}/{stored}"


def _changed(path: str) -> DataError:
    return DataError(f"{path} does not match the checksum in its manifest, so its labels may have changed. {_RESTORE}")


def _best_format(manifest: Manifest) -> str | None:
    """Returns the first format that can be read here. With None, `Shards` explains why none can."""
    for name in sorted(manifest.formats, key=_LAST_CHOICES.__contains__):
        with suppress(ConfigError):
            FORMATS[name].check_installed()
            if FORMATS[name].reader is not RecordFormat.reader:
                return name
    return None


def _offset(reader: ShardReader | Damage, number: int) -> int | str:
    """Returns a record's offset if the format has an index of them, or else its number."""
    with suppress(DataError, IndexError):
        if isinstance(reader, IndexedReader):
            return reader.offset(number)
    return f"record {number}"


def _image_file(
    shard: ImageFile, number: int, record: Record, reader: ShardReader | Damage, finder: Finder
) -> ImageFile:
    """Returns the quickest way to a record's image. The last resort is to decode its whole shard."""
    if not isinstance(reader, ReferringReader):
        if (offset := finder.find(record.image)) is not None:
            return replace(shard, size=len(record.image), offset=offset)
    elif file := reader.image_file(number):
        # The digest saves a request for the file's stamp. Decoded blocks are kept by the real one.
        return replace(file, size=len(record.image), stamp="" if file.packed else record.sha256)
    return replace(shard, size=len(record.image), packed=(0, number))
