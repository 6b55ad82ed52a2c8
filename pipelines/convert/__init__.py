"""Converts and repartitions record files. Shards are written aside, and get their names only once all are done."""

import os
import re
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from boxwright import storage
from boxwright.annotations.listing import is_clutter
from boxwright.pipelines import runners
from boxwright.pipelines.convert.steps import Written
from boxwright.records.containers.files import Container, RecordFile
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError, StorageError
from boxwright.schemas.text import quoted, some
from boxwright.storage.local import as_native
from boxwright.storage.threads import map_ahead

_STAGING = ".converting"  # Hidden, so that no reader's glob finds what a killed run left there.
_ATTEMPT = re.compile("[0-9a-f]{16}")
_PUBLISHING_THREADS = 16


def convert(
    files: Sequence[RecordFile], destination: str, target: Container, shards: int | None, runner: Runner
) -> Written:
    _require_one_container(files)
    runners.check(runner, [destination, *(file.path for file in files)])
    require_vacant(destination)
    attempt = storage.join(destination, _STAGING, secrets.token_hex(8))
    receipt = storage.join(attempt, "receipt.json")

    def construct(pipeline: Any) -> None:
        from boxwright.pipelines.transforms.convert import lay_out

        lay_out(pipeline, files, target, shards, attempt, receipt)

    existed = storage.is_folder(destination)
    try:
        runners.run(construct, runner)
        tasks = msgspec.json.decode(storage.read(receipt), type=list[Written])
        written = Written(
            sorted(shard for task in tasks for shard in task.shards),
            sorted({change for task in tasks for change in task.retyped}),
        )
        require_vacant(destination)  # Again: the job may have taken hours.
        _publish(attempt, destination, [name for name, _ in written.shards])
    except BaseException:
        _remove(attempt, storage.parent(attempt), *([] if existed else [destination]))
        raise
    staging = storage.parent(attempt)
    for name in filter(_ATTEMPT.fullmatch, storage.children(staging).folders):  # Killed runs' too.
        _remove(storage.join(staging, name), staging)
    return written


def require_vacant(destination: str) -> None:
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
        list(map_ahead(publish, names, _PUBLISHING_THREADS))
    except BaseException:  # Some of the shards would pass for all of them.
        for name in names:
            with suppress(StorageError):
                storage.delete(storage.join(destination, name))
        raise


def _remove(folder: str, *if_empty: str) -> None:
    """As far as possible: what stays behind is hidden, and must not mask the outcome."""
    with suppress(StorageError, OSError):
        if storage.is_remote(folder):
            for entry in list(storage.walk(folder)):
                storage.delete(entry.path)
            return
        shutil.rmtree(as_native(folder), ignore_errors=True)
        for parent in if_empty:
            with suppress(OSError):
                os.rmdir(as_native(parent))
