"""Shows any records as a table, as JSON or as pictures. It must start fast, so it never imports Beam."""

import errno
import os
import shutil
import sys
from itertools import chain, islice

from boxwright.builder.cli.shard_paths import find_shards, no_records
from boxwright.builder.cli.show.reading import read_records
from boxwright.builder.cli.show.text import format_table, json_line, table_row

_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # Windows gives the second.


def show(path: str, split: str | None, limit: int, draw_folder: str | None, *, as_json: bool) -> None:
    records = read_records(find_shards(path, split))
    records = islice(records, min(limit, sys.maxsize))
    if draw_folder:
        from boxwright.builder.cli.show.drawing import draw_each  # Pillow is slow to import.

        records = draw_each(records, draw_folder)
    if (first := next(records, None)) is None:
        raise no_records(path)
    if as_json:
        for record in chain([first], records):
            _print(json_line(record), "utf-8")  # JSON is UTF-8, whatever the terminal's encoding.
        return
    rows = [table_row(first)]
    try:
        for record in records:
            rows.append(table_row(record))
    finally:  # The records before a damaged one are worth seeing.
        _print("\n".join(format_table(rows, shutil.get_terminal_size((120, 0)).columns)), sys.stdout.encoding)


def _print(text: str, encoding: str) -> None:
    """Prints a line. Ends the command, with success, if its reader has gone, as after `| head`."""
    try:
        sys.stdout.buffer.write(f"{text}\n".encode(encoding, "backslashreplace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno not in _CLOSED_PIPE:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit would fail too.
        sys.exit(0)
