"""Converts and repartitions record files. Shards are staged, and appear in the destination once all are written."""

import re
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from boxwright import storage
from boxwright.annotations.listing import is_clutter
from boxwright.pipelines import runners
from boxwright.pipelines.convert.steps import Written
from boxwright.records.containers.files import Container, RecordFile
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, StorageError
from boxwright.schemas.text import quoted, some
from boxwright.storage.folders import remove_if_empty
from boxwright.storage.threads import for_each

_STAGING = ".converting"  # Hidden, so that no reader's glob finds what a killed run left there.
_ATTEMPT = re.compile("[0-9a-f]{16}")


def convert(
    files: Sequence[RecordFile], destination: str, target: Container, shards: int | None, runner: Runner
) -> Written:
    _require_one_container(files)
    runners.check(runner, [destination, *(file.path for file in files)])
    _require_empty(destination)
    staging = storage.join(destination, _STAGING)
    attempt = storage.join(staging, secrets.token_hex(8))

    def construct(pipeline: Any) -> Any:
        from boxwright.pipelines.transforms.convert import add_conversion

        return add_conversion(pipeline, files, target, shards, attempt)

    existed = storage.is_folder(destination)
    try:
        written = runners.run_for_result(construct, runner, storage.join(attempt, "result"), Written)
        _require_empty(destination)  # Again: the job may have taken hours.
        _publish(attempt, destination, list(written.shards))
    except BaseException:
        _remove(attempt, staging, *([] if existed else [destination]))
        raise
    for name in filter(_ATTEMPT.fullmatch, storage.children(staging).folders):  # Ours, and those of killed runs.
        _remove(storage.join(staging, name), staging)
    return written


def _require_empty(destination: str) -> None:
    if storage.stat(destination):
        raise ConfigError(f"{destination} is a file, and convert does not overwrite. Give a new or empty folder.")
    folders, files = storage.children(destination)
    if taken := [quoted(name) for name in (*files, *folders) if not is_clutter(name)]:
        raise ConfigError(
            f"{destination} already holds {some(taken, 3)}, and convert does not overwrite. Give a new or empty folder."
        )


def _require_one_container(files: Sequence[RecordFile]) -> None:
    for file in files:
        if file.container != files[0].container:
            raise ConfigError(
                f"{files[0].path} is {files[0].container}, but {file.path} is {file.container}. "
                "Give a glob that matches files of one format."
            )


def _publish(attempt: str, destination: str, names: list[str]) -> None:
    def publish(name: str) -> None:
        storage.duplicate(storage.join(attempt, name), storage.join(destination, name))

    try:
        for_each(publish, names, storage.concurrency(destination))
    except BaseException:  # A reader would take some of the shards for all of them.
        for name in names:
            with suppress(StorageError):
                storage.delete(storage.join(destination, name))
        raise


def _remove(folder: str, *if_empty: str) -> None:
    """Removes what it can of `folder`, then the empty folders. It raises nothing, so as not to hide the outcome."""
    with suppress(StorageError, OSError):
        if local := storage.local_path(folder):
            shutil.rmtree(local, ignore_errors=True)
        else:
            for entry in list(storage.walk(folder)):
                storage.delete(entry.path)
    remove_if_empty(*map(Path, filter(None, map(storage.local_path, if_empty))))
