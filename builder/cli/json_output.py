"""The one object that `build`, `check` and `verify` print with --json, however they end."""

import json
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

import click
import msgspec

from boxwright import storage
from boxwright.dataset import layout
from boxwright.dataset.manifest import Manifest, side_names
from boxwright.dataset.shard_patterns import patterns_by_format
from boxwright.records.label_map import LABEL_MAP_NAME
from boxwright.schemas.errors import DataError
from boxwright.schemas.manifest import MANIFEST_NAME
from boxwright.schemas.summary import Summary

if TYPE_CHECKING:
    from boxwright.builder.job import Result
    from boxwright.dataset.verify import Verification

_STDOUT, _STDERR = 1, 2
_OUTPUTS = {
    "report": layout.REPORT,
    "statistics": layout.STATISTICS,
    "label_map": LABEL_MAP_NAME,
    "provenance": layout.PROVENANCE,
    "findings": layout.FINDINGS_TABLE,
    "errors": layout.ERRORS,
    "similar": layout.SIMILAR,
    "changes": layout.CHANGES,
}


@contextmanager
def keeping_stdout_clear(wanted: bool) -> Iterator[None]:
    """Sends to stderr all that is printed: by us, by plug-ins and libraries, and by the processes that they start."""
    if not wanted:
        yield
        return
    stdout = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()  # Someone may have kept the stream from before.
        os.dup2(stdout, _STDOUT)
        os.close(stdout)


def print_result(result: "Result", output: str) -> None:
    summary = result.summary
    _print(
        "ok" if summary.refusal is None else "refused",
        message=summary.refusal,
        unchanged=result.unchanged,
        **_counts(summary),
        findings={str(tally.example.code): tally.count for tally in summary.findings},
        notes=summary.notes,
        paths=_paths(output, result.folder, result.files, result.manifest),
    )


def print_verification(verdict: "Verification", output: str) -> None:
    manifest = verdict.manifest
    _print(
        "damaged" if verdict.problems else "ok",
        message="\n".join(verdict.problems) or None,
        problems=verdict.problems,
        unread=verdict.unread,
        **_counts(manifest),
        findings=manifest.findings,
        paths=_paths(output, storage.join(output, manifest.prefix), side_names(manifest), manifest),
    )


def print_ending(command: str, exit_status: int, message: str) -> None:
    """Answers for a command that ended with an exception."""
    statuses = {0: "ok", DataError.exit_status: "damaged" if command == "verify" else "refused"}
    _print(statuses.get(exit_status, "failed"), message=message)


def _counts(known: Summary | Manifest) -> dict[str, object]:
    names = "images", "records", "left_out", "splits", "labels"
    return {name: getattr(known, name) for name in names} | {"limit": known.limit or None}


def _paths(output: str, folder: str, names: Collection[str], manifest: Manifest | None) -> dict[str, object]:
    """Returns those that exist. `names` are the top-level ones in the build's `folder`."""
    paths = {"output": output} | {key: storage.join(folder, name) for key, name in _OUTPUTS.items() if name in names}
    if manifest is None:
        return dict(paths)
    shards = patterns_by_format(manifest.formats, storage.join(folder, ""))
    return {**paths, "manifest": storage.join(output, MANIFEST_NAME), "shards": shards}


def _print(status: str, **values: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins({"status": status, **values})))  # ASCII, for any terminal's encoding.
