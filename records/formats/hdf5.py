"""HDF5: a file for each shard, with the images end to end in one array and a flat array for each column."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import IO, Any

import numpy as np

from boxwright import storage
from boxwright.records.fields import BOX_FIELDS, CLASS_NAME, RECORD_FIELDS, Field, Row, stored, to_record
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard, shard_patterns
from boxwright.records.rows import to_row
from boxwright.records.seeking import HeldFile
from boxwright.schemas.errors import decoding
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Record
from boxwright.schemas.registry import require_extra
from boxwright.storage.local import explained

# The names are in an attribute, as JSON: HDF5's strings cannot hold every character.
_BOX_FIELDS = [field for field in BOX_FIELDS if field != CLASS_NAME]
_BLOCK = 1 << 20


class Hdf5Format(RecordFormat):
    depends_on_classes = "listed"

    @classmethod
    def check_installed(cls) -> None:
        require_extra("h5py", "hdf5", "The hdf5 format")

    @contextmanager
    def writer(self, folder: FormatFolder, shard: Shard) -> Iterator[AddRecord]:
        rows: list[Row] = []
        sizes: list[int] = []
        # An array in one piece needs its size up front, and HDF5 needs a file that seeks.
        with (
            explained("write", tempfile.gettempdir()),
            tempfile.TemporaryFile() as images,
            tempfile.TemporaryFile() as assembled,
        ):

            def add(record: Record) -> None:
                sizes.append(images.write(record.image))
                rows.append(to_row(record, self))

            yield add
            self._assemble(assembled, rows, sizes, images)
            assembled.seek(0)
            with folder.create(f"{shard.stem}.h5", shard=shard) as file:
                shutil.copyfileobj(assembled, file, _BLOCK)

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        return {"patterns": shard_patterns(shards, ".h5")}

    def reader(self, path: str) -> ShardReader:
        return _Reader(path)

    def _no_values(self, field: Field) -> Any:
        """Returns the column of a shard with no boxes, which has as many dimensions as in any other shard."""
        return np.empty((0, self.shapes.keypoint_count if field.shape == "keypoints" else 4)) if field.is_list else []

    def _assemble(self, target: IO[bytes], rows: list[Row], sizes: list[int], images: IO[bytes]) -> None:
        import h5py

        with h5py.File(target, "w") as file:

            def store(name: str, kind: str, values: Any) -> None:
                dtype = h5py.string_dtype() if kind == "string" else kind
                file.create_dataset(name, data=np.array(values, dtype), track_times=False)

            file.attrs["classes"] = json.dumps(list(self.class_indices))
            store("image_offsets", "int64", [0, *accumulate(sizes)])
            store("box_offsets", "int64", [0, *accumulate(len(row["label"]) for row in rows)])
            for field in stored(RECORD_FIELDS, self.optional_fields):
                store(field.name, field.dtype, [row[field.name] for row in rows])
            for field in stored(_BOX_FIELDS, self.optional_fields):
                values = [value for row in rows for value in row[field.name]]
                store(field.name, field.dtype, values or self._no_values(field))
            image_bytes = file.create_dataset("image_bytes", (sum(sizes),), "uint8", track_times=False)
            images.seek(0)
            for start in range(0, sum(sizes), _BLOCK):
                image_bytes[start : start + _BLOCK] = np.frombuffer(images.read(_BLOCK), np.uint8)


class _Reader(ShardReader):
    """Loads the small columns, then reads images straight from the file: h5py lets in one thread at a time."""

    def __init__(self, path: str) -> None:
        import h5py

        self._file = HeldFile(path)
        with storage.open(path) as stream, decoding(path), h5py.File(stream, "r") as file:
            self._classes = json.loads(file.attrs["classes"])
            self._image_offsets = file["image_offsets"][:] + file["image_bytes"].id.get_offset()
            self._box_offsets = file["box_offsets"][:]
            self._image_columns, self._box_columns = (
                {name: (file[name].asstr() if dtype == "string" else file[name])[:] for name, dtype, *_ in fields}
                for fields in (stored(RECORD_FIELDS, file), stored(_BOX_FIELDS, file))
            )

    def count(self) -> int:
        return len(self._image_offsets) - 1

    def read(self, index: int) -> Record:
        with decoding(self._file.path):
            start, end = self._image_offsets[index : index + 2].tolist()
            boxes = slice(*self._box_offsets[index : index + 2].tolist())
            row = {name: column.item(index) for name, column in self._image_columns.items()}
            row |= {name: column[boxes].tolist() for name, column in self._box_columns.items()}
            row["class_name"] = [self._classes[class_index] for class_index in row["class_index"]]
            return to_record(row, self._file.read(start, end - start))
