import click

from boxwright.schemas.text import printable


@click.command()
@click.argument("before", metavar="DIR")
@click.argument("after", metavar="DIR")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--exit-code", is_flag=True, help="Exit with status 1 if the datasets differ.")
def command(before: str, after: str, as_json: bool, exit_code: bool) -> int:
    """List what changed from one dataset to another: images, boxes, splits and the label map."""
    import json

    import msgspec

    from boxwright import storage
    from boxwright.dataset.diff import compare, describe

    difference = compare(storage.absolute(before), storage.absolute(after))
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(difference), indent=2))
    else:
        click.echo("\n".join(map(printable, describe(difference))))
    return int(exit_code and not difference.is_empty)
