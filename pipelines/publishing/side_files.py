"""findings.csv and provenance.json. Each is left out where someone else's file has its name."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import msgspec

from boxwright import storage
from boxwright.dataset import layout
from boxwright.pipelines.planning.plan import Plan
from boxwright.pipelines.publishing.destination import Destination
from boxwright.pipelines.publishing.error_files import holds
from boxwright.pipelines.statistics.census import finding_order
from boxwright.records.folder import write_in_pieces
from boxwright.schemas.findings import Finding
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.sheets import encode_sheet
from boxwright.schemas.summary import Summary

_COLUMNS = ("code", "action", "image", "annotation", "at", "message", "source", "related", "where")


def write_side_files(plan: Plan, destination: Destination, written: Sequence[FileEntry]) -> list[FileEntry]:
    """`written` holds the files in errors/, from which the table is made."""
    if destination.unchanged:
        return []
    findings = _findings(plan.summary, destination.folder, written)
    contents: dict[str, Iterable[bytes]] = {layout.FINDINGS_TABLE: encode_sheet(chain([_COLUMNS], map(_row, findings)))}
    if not destination.findings_only:
        contents[layout.PROVENANCE] = [plan.provenance]
    return [write_in_pieces(destination.folder, name, contents[name]) for name in contents if name not in plan.taken]


def _findings(summary: Summary, folder: str, written: Sequence[FileEntry]) -> Iterator[Finding]:
    """Yields the worst code's findings first, by place. Each file is sorted, so only a line of each is held."""
    for tally in summary.findings:
        paths = sorted(storage.join(folder, file.path) for file in written if holds(file, tally.example.code))
        yield from heapq.merge(*map(_read, paths), key=finding_order)


def _read(path: str) -> Iterator[Finding]:
    with storage.open(path) as file:
        yield from map(msgspec.json.Decoder(Finding).decode, file)


def _row(finding: Finding) -> tuple[object, ...]:
    at = finding.at
    if isinstance(at, int) and abs(at) >= 10**11:  # A spreadsheet would show 1.2E+11, and keep only 15 digits.
        at = str(at)
    place = finding.image, finding.annotation, at
    return (
        finding.code,
        finding.action,
        *place,
        finding.message,
        finding.source,
        "; ".join(finding.related),
        finding.where,
    )
