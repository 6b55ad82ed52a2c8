"""Says what a file is that no parser reads, so that a message can name it and the way out."""

import re
from typing import NamedTuple

from boxwright import storage
from boxwright.annotations.listing import is_image_name
from boxwright.annotations.text import decode_head


class Foreign(NamedTuple):
    kind: str  # Completes "It is ...".
    remedy: str
    holds_labels: bool = True

    @property
    def description(self) -> str:
        return f"{self.kind}, which boxwright does not read"

    @property
    def message(self) -> str:
        return f"It is {self.description}. {self.remedy}"


_EXPORT = "Export the labels as COCO, Pascal VOC or YOLO."
_SHEET = Foreign("a spreadsheet of an old or rare kind", "Save it as .xlsx or CSV.")
_WORKBOOK = Foreign(
    "a spreadsheet with unknown columns", "If it holds labels, give it by itself, to be asked for them."
)
_ARCHIVE = Foreign("an archive that is not named .zip or .tar", "Unpack it, and give the folder.", holds_labels=False)
_INNER_ARCHIVE = Foreign("an archive in an archive", "Unpack the outer one, and give the folder.", holds_labels=False)
_RECORDS = Foreign(
    "a file of records of an unknown kind", "Give the images and annotations that it was made from.", holds_labels=False
)
_PICTURE = Foreign("a picture, not a file of labels", "Give the folder of the dataset.", holds_labels=False)
_BINARY = Foreign("a binary file", "Give the folder of the dataset, or a file of labels.", holds_labels=False)

_BY_SUFFIX = {
    (".xlsx", ".xlsm", ".ods"): _WORKBOOK,
    (".xls", ".xlsb", ".numbers"): _SHEET,
    (".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz2", ".xz", ".txz", ".zst", ".7z", ".rar"): _ARCHIVE,
    (".tfrecord", ".tfrecords", ".record", ".parquet", ".h5", ".hdf5", ".lance"): _RECORDS,
    (".arrow",): Foreign(
        "an Arrow file, as from `save_to_disk`", "Write the set with `to_parquet`.", holds_labels=False
    ),
    (".mat",): Foreign("a MATLAB file", _EXPORT),
}
_BY_START = {(b"PK\3\4", b"PK\7\x08", b"\x1f\x8b"): _ARCHIVE, (b"\xd0\xcf\x11\xe0",): _SHEET, (b"%PDF",): _BINARY}
# Each tool by a key that only it writes.
_BY_TEXT = {
    r'"geometryType"\s*:': "Supervisely's JSON",
    r'"boundingBox"\s*:': "VoTT's JSON",
    r'"box2d"\s*:': "BDD100K's JSON",
    r'"(?:dm_format_version|label_id)"\s*:': "Datumaro's JSON",
}
_CONTROL_CODE = re.compile("[\0-\x08]")

SUFFIXES = (".jsonl", ".ndjson", *(suffix for suffixes in _BY_SUFFIX for suffix in suffixes))


def foreign_kind(path: str, head: bytes) -> Foreign | None:
    """Returns None for text that is no other tool's. `head` is the start of the file."""
    name, text = path.lower(), decode_head(head)
    kinds = [_INNER_ARCHIVE] if storage.is_archive_name(name) and storage.archive_of(path) else []
    kinds += [kind for suffixes, kind in _BY_SUFFIX.items() if name.endswith(suffixes)]
    kinds += [kind for starts, kind in _BY_START.items() if head.startswith(starts)]
    if is_image_name(name):
        kinds.append(_PICTURE)
    if _CONTROL_CODE.search(text.rstrip("\0")):
        kinds.append(_BINARY)
    tools = (Foreign(kind, _EXPORT) for sign, kind in _BY_TEXT.items() if re.search(sign, text))
    return kinds[0] if kinds else next(tools, None)
