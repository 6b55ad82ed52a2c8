from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from boxwright.builder.cli.commands.options import json_option
from boxwright.builder.cli.printing import trial_note
from boxwright.schemas.errors import DataError
from boxwright.schemas.text import counted, printable

if TYPE_CHECKING:
    from boxwright.dataset.verify import Verification


@click.command()
@click.argument("folder", metavar="DIR")
@json_option
def command(folder: str, as_json: bool) -> int:
    """Reread every file of a dataset against its manifest."""
    from boxwright import storage
    from boxwright.builder.cli import json_output
    from boxwright.dataset.verify import verify

    with json_output.keeping_stdout_clear(as_json):
        verdict = verify(folder := storage.absolute(folder))
        click.echo("\n".join(map(printable, _lines(verdict))))
    if as_json:
        json_output.print_verification(verdict, folder)
    return DataError.exit_status if verdict.problems else 0


def _lines(verdict: "Verification") -> Iterator[str]:
    if verdict.manifest.limit:
        yield trial_note(verdict.manifest.limit)
    for format, reason in verdict.unread.items():
        yield f"The {format} records were not read, so only their checksums were compared. {reason}"
    yield from verdict.problems
    if verdict.problems:
        problems = counted(len(verdict.problems), "problem")
        yield f"Damaged: {problems}. Building again replaces damaged and missing files."
    else:
        yield f"Intact: {counted(verdict.files, 'file')}, {verdict.size / 1e6:,.1f} MB, match the manifest."
