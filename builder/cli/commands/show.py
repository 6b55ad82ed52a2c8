import click


@click.command("show")
@click.argument("path")
@click.option("--limit", type=click.IntRange(1), default=20, metavar="N", help="Show N records, not 20.")
@click.option("--split", metavar="NAME", help="Only this split of a dataset.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each record, without pixels.")
@click.option("--draw", metavar="DIR", help="Also write each record's picture, with its boxes and shapes, into DIR.")
def command(path: str, limit: int, split: str | None, as_json: bool, draw: str | None) -> None:
    """Print the first records, whoever wrote them.

    PATH is a dataset, one format's folder, a file, or a glob in quotes. The format is told from the bytes.
    """
    from boxwright import storage
    from boxwright.builder.cli.show import show

    show(storage.absolute(path), split, limit, storage.absolute(draw) if draw else None, as_json=as_json)
