"""Shows any records as a table, as JSON or as pictures. It must start fast, so it never imports Beam."""

import shutil
import sys
from itertools import chain, islice

from boxwright.builder.cli.printing import print_line, trial_note
from boxwright.builder.cli.shard_paths import find_shards, no_records
from boxwright.builder.cli.show.reading import read_records
from boxwright.builder.cli.show.text import format_table, json_line, table_row


def show(path: str, split: str | None, limit: int, draw_folder: str | None, *, as_json: bool) -> None:
    found = find_shards(path, split)
    if found.manifest and found.manifest.limit:
        print(trial_note(found.manifest.limit), file=sys.stderr)
    records = read_records(found)
    records = islice(records, min(limit, sys.maxsize))
    if draw_folder:
        from boxwright.builder.cli.show.drawing import draw_each  # Pillow is slow to import.

        records = draw_each(records, draw_folder)
    if (first := next(records, None)) is None:
        raise no_records(path)
    if as_json:
        for record in chain([first], records):
            print_line(json_line(record), "utf-8")  # JSON is UTF-8, whatever the terminal's encoding.
        return
    rows = [table_row(first)]
    try:
        for record in records:
            rows.append(table_row(record))
    finally:  # The records before a damaged one are worth seeing.
        print_line("\n".join(format_table(rows, shutil.get_terminal_size((120, 0)).columns)), sys.stdout.encoding)
