"""Lance: one dataset for all splits. Each shard is the data file of one fragment, and `finish` commits them.

Lance works on local temporary files, which then pass through `storage`: it never opens a connection of its own.
"""

import json
import shutil
import sys
import tempfile
import threading
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa

from boxwright import storage
from boxwright.records.batches import batching
from boxwright.records.fields import BOX_FIELDS, RECORD_FIELDS, flattened, regrouped, stored, to_record
from boxwright.records.folder import FormatFolder, checksum
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard
from boxwright.records.partial_messages import message_class
from boxwright.records.rows import to_row
from boxwright.schemas.errors import ConfigError, decoding
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Record
from boxwright.schemas.registry import require_extra
from boxwright.storage import system
from boxwright.storage.local import as_text, explained

_FILE_VERSION = (2, 1)  # Releases that are still in wide use cannot read the default, 2.2.
_BLOCK = 1 << 20
_SCAN_ROWS = 16
_LIST_FIELDS = [field.name for field in BOX_FIELDS if field.is_list]
_MANIFEST_MESSAGE = 'message_type { name: "Manifest" field { name: "timestamp" number: 7 type: TYPE_BYTES } }'
_forked_with_lance = False


def _note_fork() -> None:
    global _forked_with_lance
    _forked_with_lance = "lance" in sys.modules


system.after_fork(_note_fork)


def _lance() -> Any:
    """Imports Lance at the last moment, so that a process that has only opened a dataset may still fork."""
    if _forked_with_lance:
        raise ConfigError(
            "This process was forked from one that had loaded Lance, which can hang it. Start workers with spawn, "
            'as in DataLoader(..., multiprocessing_context="spawn"), or read no item before they start.'
        )
    import lance.file

    return lance


class LanceFormat(RecordFormat):
    depends_on_classes = "listed"

    @classmethod
    def check_installed(cls) -> None:
        require_extra("lance", "lance", "The lance format")

    @cached_property
    def _schema(self) -> Any:
        """Flat lists and plain binary are all that Lance's TensorFlow integration can batch."""
        columns = {"image": pa.binary(), "split": pa.string()}
        for field in stored(RECORD_FIELDS, self.optional_fields):
            columns[field.name] = pa.type_for_alias(field.dtype)
        for field in stored(BOX_FIELDS, self.optional_fields):
            columns[field.name] = pa.list_(pa.type_for_alias(field.dtype))
        return pa.schema(columns, metadata={"classes": json.dumps(list(self.class_indices))})

    @contextmanager
    def writer(self, folder: FormatFolder, shard: Shard) -> Iterator[AddRecord]:
        def write(records: list[Record]) -> None:
            rows = [{"image": record.image, "split": shard.split, **to_row(record, self)} for record in records]
            for row in rows:
                row |= {name: flattened(row[name]) for name in _LIST_FIELDS if name in row}
            out.write_batch(pa.RecordBatch.from_pylist(rows, self._schema))

        with _scratch() as scratch:
            local = f"{scratch}/shard.lance"
            version = "{}.{}".format(*_FILE_VERSION)
            with _lance().file.LanceFileWriter(local, self._schema, version=version) as out, batching(write) as add:
                yield add
            # Lance opens files as it goes, and must not find another build's rows under a name that it knows.
            name = f"data/{shard.stem}-{checksum(local)[1]:08x}.lance"
            with storage.open(local) as source, folder.create(name, shard=shard) as file:
                shutil.copyfileobj(source, file, _BLOCK)

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        lance = _lance()
        operation = lance.LanceOperation.Overwrite(self._schema, list(map(self._fragment, shards)))
        name = uuid.uuid5(uuid.NAMESPACE_OID, "\n".join(written.files[0].path for written in shards))
        with _scratch() as scratch:
            lance.LanceDataset.commit(scratch, lance.Transaction(0, operation, str(name)))
            for entry in sorted(storage.walk(scratch)):
                data = storage.read(entry.path)
                timeless = _without_time(data) if entry.path.endswith(".manifest") else data
                folder.write(entry.path.removeprefix(f"{scratch}/"), timeless)
        fragments: dict[str, list[int]] = {}
        for number, written in enumerate(shards):
            fragments.setdefault(written.shard.split, []).append(number)
        return {"patterns": dict.fromkeys(fragments, ""), "fragments": fragments}

    def reader(self, path: str) -> ShardReader:
        return _Reader(path)

    def _fragment(self, written: WrittenShard) -> Any:
        lance, (entry,) = _lance(), written.files
        fields = lance.schema.LanceSchema.from_pyarrow(self._schema).fields()
        ids = [(field.children() or [field])[0].id() for field in fields]  # A list is stored as its items.
        file = lance.fragment.DataFile(
            storage.name(entry.path), ids, list(range(len(ids))), *_FILE_VERSION, entry.bytes
        )
        return lance.FragmentMetadata(id=0, files=[file], physical_rows=written.shard.records)


class _Reader(ShardReader):
    def __init__(self, path: str) -> None:
        self._path, local = path, storage.local_path(path)
        self._lock = threading.Lock()  # Lance's reader refuses a second thread.
        if local is None:
            local = self._download()
        elif local.isprintable() and not system.PROTECTS_FILES:
            storage.open(path).close()  # A missing file is not a damaged one.
        else:
            local = self._hold_open()
        reader = _lance().file.LanceFileReader
        with decoding(path):
            self._images = reader(local, columns=["image"])
            fields = stored((*RECORD_FIELDS, *BOX_FIELDS), self._images.metadata().schema.names)
            self._rows = reader(local, columns=[field.name for field in fields]).read_all().to_table()

    def count(self) -> int:
        return len(self._rows)

    def read(self, index: int) -> Record:
        return self._range(index, 1)[0]

    def scan(self, start: int = 0) -> Iterator[Record]:
        for first in range(start, self.count(), _SCAN_ROWS):
            yield from self._range(first, min(_SCAN_ROWS, self.count() - first))

    def _range(self, first: int, count: int) -> list[Record]:
        with decoding(self._path):
            with self._lock:
                reading = self._images.read_range(first, count)
            images = reading.to_table()["image"].to_pylist()
            rows = self._rows.slice(first, count).to_pylist()
            for row in rows:
                row |= {name: regrouped(row[name], len(row["label"])) for name in _LIST_FIELDS if name in row}
            return [to_record(row, image) for row, image in zip(rows, images, strict=True)]

    def _hold_open(self) -> str:
        """Returns a path for Lance, which refuses one that is not UTF-8 or that holds a control code.

        On Windows, a rebuild notices our handle before it commits. It may not notice Lance's, which allows renames.
        """
        file = storage.open(self._path)
        weakref.finalize(self, file.close)
        return system.path_of(file)

    def _download(self) -> str:
        with explained("write", tempfile.gettempdir()), storage.open(self._path) as source:
            copy = tempfile.NamedTemporaryFile(prefix="boxwright-", suffix=".lance")  # noqa: SIM115
            weakref.finalize(self, copy.close)
            shutil.copyfileobj(source, copy, _BLOCK)
            copy.flush()
        return copy.name


@contextmanager
def _scratch() -> Iterator[str]:
    with explained("write", tempfile.gettempdir()), tempfile.TemporaryDirectory(prefix="boxwright-") as folder:
        yield as_text(folder)


def _without_time(manifest: bytes) -> bytes:
    """Takes the optional time of commit out of a manifest file, so that two attempts write the same bytes.

    The file ends with a message, which follows its own length, and 16 bytes that start with where that length lies.
    """
    footer = manifest[-16:]
    start = int.from_bytes(footer[:8], "little")
    message = message_class("Manifest", _MANIFEST_MESSAGE).FromString(manifest[start + 4 : -16])
    message.ClearField("timestamp")
    body: bytes = message.SerializeToString()
    return manifest[:start] + len(body).to_bytes(4, "little") + body + footer
