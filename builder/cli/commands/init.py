import click

from boxwright.builder.cli.commands.options import (
    detect_sections,
    include_option,
    included_kinds,
    set_option,
    settings_for,
)
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.text import printable


@click.command("init")
@click.argument("dataset", nargs=-1, required=True, metavar="DATASET...")
@click.option("-o", "--output", default="build.yaml", metavar="FILE", help="The config to write; build.yaml.")
@click.option("--from", "source_format", metavar="FORMAT", help="The annotation format.")
@click.option("--images", metavar="DIR", help="The images folder.")
@include_option
@set_option
def command(
    dataset: tuple[str, ...],
    output: str,
    source_format: str | None,
    images: str | None,
    include: tuple[str, ...],
    settings: tuple[str, ...],
) -> None:
    """Write a commented config from what is found in folders or files of annotations."""
    import shlex

    from boxwright import storage
    from boxwright.builder.config.writing import config_text

    path = storage.absolute(output)
    if storage.stat(path) or storage.is_folder(path):
        raise ConfigError(f"{path} is there already. Name a new file with -o, or delete it first.")
    flags = {"objects.include": included_kinds(include)}
    sections, _ = detect_sections(
        list(map(storage.absolute, dataset)), settings_for(flags, source_format, images, settings)
    )
    storage.write(path, config_text(sections, storage.parent(path)).encode())
    click.echo(printable(f"Wrote {output}. Build it with: boxwright build {shlex.quote(output)}"))
