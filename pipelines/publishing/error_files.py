"""errors/*.jsonl: a file for each code, or several where there are very many findings."""

import math
import re
import zlib
from collections.abc import Sequence

import msgspec

from boxwright.dataset import layout
from boxwright.pipelines.statistics.census import finding_order
from boxwright.records.folder import FormatFolder
from boxwright.schemas.findings import Code, Finding
from boxwright.schemas.manifest import FileEntry
from boxwright.schemas.summary import Summary

_FINDINGS_PER_FILE = 100_000
_CODES = list(Code)


def file_number(finding: Finding, summary: Summary) -> int:
    """Returns the number of the file that a finding goes to."""
    part = zlib.crc32(msgspec.msgpack.encode(finding)) % _parts(finding.code, summary)
    return part * len(_CODES) + _CODES.index(finding.code)


def write_error_file(number: int, findings: Sequence[Finding], summary: Summary, folder: str) -> FileEntry:
    code, errors = findings[0].code, FormatFolder(folder, layout.ERRORS)
    name = code if _parts(code, summary) == 1 else f"{code}-{number // len(_CODES):05}"
    errors.write(f"{name}.jsonl", msgspec.json.Encoder().encode_lines(sorted(findings, key=finding_order)))
    return msgspec.structs.replace(errors.close(name)[0], format=None)


def holds(file: FileEntry, code: Code) -> bool:
    """Tells whether this is one of the code's files."""
    return re.fullmatch(rf"{layout.ERRORS}/{code}(-\d+)?\.jsonl", file.path) is not None


def _parts(code: Code, summary: Summary) -> int:
    count = next(tally.count for tally in summary.findings if tally.example.code is code)
    return math.ceil(count / _FINDINGS_PER_FILE)
