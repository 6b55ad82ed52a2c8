"""Reads shards of ours that have no manifest above them, such as a format's folder that was copied alone."""

from collections.abc import Iterator

from boxwright import storage
from boxwright.records.image_files import rows_folder
from boxwright.records.registry import FORMATS
from boxwright.schemas.objects import Record

_BY_SUFFIX = {"h5": "hdf5", "lance": "lance", "parquet": "parquet", "tar": "webdataset"}
_BY_ROWS_FOLDER = {rows_folder(name): name for name in ("coco", "yolo")}


def format_of(path: str) -> str | None:
    """Returns the format that the file seems to be a shard of. `containers.files` identifies TFRecord and OFRecord."""
    suffix = storage.name(path).rpartition(".")[2]
    if suffix != "jsonl":
        return _BY_SUFFIX.get(suffix)
    if name := _BY_ROWS_FOLDER.get(storage.name(storage.parent(path))):
        return name
    with storage.open(path) as file:
        line = file.readline(1 << 26)
    return "index" if line.startswith(b'{"source":') and b',"embedded_by":' in line else None


def read_alone(path: str) -> Iterator[Record] | None:
    """Returns the records of one shard or of all the shards below a folder, or None if there are no shards."""
    paths = sorted(entry.path for entry in storage.walk(path)) if storage.is_folder(path) else [path]
    name = next(filter(None, map(format_of, paths)), None)
    if name is None:
        return None
    FORMATS[name].check_installed()
    format = FORMATS[name]({}, {})
    return (record for shard in paths if format_of(shard) == name for record in format.reader(shard).scan())
