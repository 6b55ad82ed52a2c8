import click

from boxwright.schemas.errors import DataError
from boxwright.schemas.text import counted, printable


@click.command()
@click.argument("folder", metavar="DIR")
def command(folder: str) -> int:
    """Reread every file of a dataset against its manifest."""
    from boxwright import storage
    from boxwright.dataset.verify import verify

    verdict = verify(storage.absolute(folder))
    for format, reason in verdict.unread.items():
        click.echo(printable(f"The {format} records were not read, so only their checksums were compared. {reason}"))
    for problem in verdict.problems:
        click.echo(printable(problem))
    if verdict.problems:
        click.echo(
            f"Damaged: {counted(len(verdict.problems), 'problem')}. Building again replaces damaged and missing files."
        )
        return DataError.exit_status
    click.echo(f"Intact: {counted(verdict.files, 'file')}, {verdict.size / 1e6:,.1f} MB, match the manifest.")
    return 0
