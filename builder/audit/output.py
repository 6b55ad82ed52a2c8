"""Writes the audit's two files, and never over anything that an audit did not leave as it is."""

import hashlib
import re

from boxwright import storage
from boxwright.schemas.errors import ConfigError

PAGE, SHEET = "audit.html", "suspects.csv"
# The page's head names the sheet that was written with it.
_SIGNATURE = re.compile(rb'<meta name="boxwright-audit" content="([0-9a-f]{64})">')
_HEAD_BYTES = 1024
_REMEDY = "Move it away, or choose another folder with -o."


def digest(sheet: bytes) -> str:
    return hashlib.sha256(sheet).hexdigest()


def check_folder(folder: str, dataset: str) -> None:
    """Raises ConfigError if the files cannot be written there without harm."""
    if storage.below(storage.real(dataset), storage.join(storage.real(folder), PAGE)):
        raise ConfigError(
            f"The audit would be written to {folder}, inside the dataset, which it must not change. "
            f"Choose a folder outside, such as -o {dataset}-audit"
        )
    if storage.stat(folder):
        raise ConfigError(f"{folder} is a file. Give -o a folder.")
    page, sheet = storage.join(folder, PAGE), storage.join(folder, SHEET)
    signature = _SIGNATURE.search(storage.read(page, 0, _HEAD_BYTES)) if storage.stat(page) else None
    for path in (page, sheet):
        if storage.is_folder(path) or (storage.stat(path) and not signature):
            raise ConfigError(f"{path} is in the way, and nothing shows that an audit wrote it. {_REMEDY}")
    if signature and storage.stat(sheet) and digest(storage.read(sheet)) != signature[1].decode():
        raise ConfigError(f"{sheet} was changed after the last audit, and may hold someone's notes. {_REMEDY}")


def write(folder: str, dataset: str, page: bytes, sheet: bytes) -> None:
    check_folder(folder, dataset)  # Again, as the audit may have taken minutes.
    if storage.stat(path := storage.join(folder, SHEET)):
        storage.delete(path)  # So that a run which is cut off leaves no sheet that another page names.
    storage.write(storage.join(folder, PAGE), page)
    storage.write(path, sheet)
