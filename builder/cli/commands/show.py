"""`boxwright show`."""

import os
import shutil
import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import click

from boxwright.schemas.errors import DataError
from boxwright.schemas.text import counted, printable

if TYPE_CHECKING:
    from boxwright.builder.cli.show.rows import Row


@click.command("show")
@click.argument("path")
@click.option("--limit", type=click.IntRange(1), default=20, metavar="N", help="Show N records, not 20.")
@click.option("--split", metavar="NAME", help="Only this split of a dataset.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each record, without pixels.")
@click.option("--draw", metavar="DIR", help="Also write each record's picture, with its labelled boxes, into DIR.")
def command(path: str, limit: int, split: str | None, as_json: bool, draw: str | None) -> None:
    """Print the first records, whoever wrote them.

    PATH is a dataset, one format's folder, a file, or a glob in quotes. The format is told from the bytes.
    """
    from boxwright import storage
    from boxwright.builder.cli.shard_paths import no_records, select
    from boxwright.builder.cli.show.rows import read_rows

    path = storage.absolute(path)
    rows: Iterator[Row] = islice(read_rows(select(path, split)), min(limit, sys.maxsize))
    if draw:
        rows = _drawn(rows, storage.absolute(draw))
    try:
        shown = _print_json(rows) if as_json else _print_table(rows)
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    if not shown:
        raise no_records(path)


def _print_json(rows: Iterator["Row"]) -> int:
    from boxwright.builder.cli.show.text import json_line

    shown = 0
    for row in rows:
        sys.stdout.buffer.write(json_line(row).encode() + b"\n")  # JSON is UTF-8, whatever the terminal's encoding.
        shown += 1
    return shown


def _print_table(rows: Iterator["Row"]) -> int:
    from boxwright.builder.cli.show.text import Table

    table = Table()
    try:
        for row in rows:
            table.add(row)
    finally:  # The records before a damaged one are worth seeing.
        if table:
            print(*table.lines(shutil.get_terminal_size((120, 0)).columns), sep="\n", flush=True)
    return len(table)


def _drawn(rows: Iterator["Row"], folder: str) -> Iterator["Row"]:
    from boxwright.builder.cli.show.detection import find_detection
    from boxwright.builder.cli.show.gallery import Gallery
    from boxwright.records.containers.feature import RecordError

    gallery, number, problems = Gallery(folder), 0, []
    for number, row in enumerate(rows, 1):
        try:
            gallery.add(number, find_detection(row))
        except RecordError as error:
            problems.append(f"record {number}: {error}")
        yield row
    if drawn := number - len(problems):
        click.echo(printable(f"Drew {counted(drawn, 'picture')} in {folder}"), err=True)
    if problems:
        raise DataError(
            f"Could not draw {counted(len(problems), 'record')}, such as {problems[0]}. See what they hold with --json."
        )
