import click

from boxwright.schemas.text import printable


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--predictions", metavar="FILE", help="A model's COCO results, or a folder of its YOLO .txt files.")
@click.option("-o", "--output", metavar="DIR", default="boxwright-audit", help="Write here, not to boxwright-audit.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each box, the most suspect first.")
def command(folder: str, predictions: str | None, output: str, as_json: bool) -> None:
    """Rank a dataset's boxes by how likely they are wrong.

    It writes audit.html and suspects.csv, and changes nothing in the dataset.
    """
    from boxwright import storage
    from boxwright.builder.audit import job
    from boxwright.builder.audit.output import PAGE, SHEET
    from boxwright.builder.audit.sheet import json_lines
    from boxwright.builder.audit.summary import summary_lines
    from boxwright.builder.cli.printing import print_line

    if predictions == "":  # As from a shell variable that was never set.
        raise click.BadParameter("It is empty. Give a file or a folder.", param_hint="--predictions")
    audit = job.run(storage.absolute(folder), predictions and storage.absolute(predictions), storage.absolute(output))
    wrote = f"Wrote {PAGE} and {SHEET} to {output}"
    click.echo("\n".join(map(printable, [*summary_lines(audit), wrote])), err=as_json)
    if as_json:
        for line in json_lines(audit):
            print_line(line, "utf-8")  # JSON is UTF-8, whatever the terminal's encoding.
