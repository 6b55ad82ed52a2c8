"""`boxwright init`."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from boxwright.schemas.errors import ConfigError
from boxwright.schemas.text import printable

if TYPE_CHECKING:
    from boxwright.schemas.config import Source

_NEEDS_NO_QUOTES = re.compile(r"(?!null$)[\w./][\w./-]*")
_HEAD = """\
# A boxwright config. Relative paths start at this file.

sources:
"""
_TAIL = """
output:
  path: out
  # formats: [tfrecord, lance]
  # records_per_shard: 1000         # By default, shards of about 128 MB.

# labels:
#   rename: {Dog: dog}
#   ignore: [DontCare]              # Boxes to leave out on purpose.

# splits:
#   ratios: {train: 0.8, val: 0.2}  # For images with no declared split. By default, all are train.

# validation:
#   policy: {box-inverted: swap}    # What to do about a finding, by its code.
"""


@click.command("init")
@click.argument("dataset", metavar="DATASET")
@click.option("-o", "--output", default="build.yaml", metavar="FILE", help="The config to write; build.yaml.")
@click.option("--from", "source_format", metavar="FORMAT", help="The annotation format.")
@click.option("--images", metavar="DIR", help="The images folder.")
def command(dataset: str, output: str, source_format: str | None, images: str | None) -> None:
    """Write a commented config from what is found in a folder or file of annotations."""
    import shlex

    from boxwright.builder.commands.options import discovered
    from boxwright.schemas import storage

    path = storage.absolute(output)
    if storage.stat(path) or storage.is_folder(path):
        raise ConfigError(f"{path} is there already. Name a new file with -o, or delete it first.")
    sources = discovered(storage.absolute(dataset), source_format, images)
    entries = (line for source in sources for line in _entry(source, storage.parent(path)))
    storage.write(path, "".join([_HEAD, *entries, _TAIL]).encode())
    click.echo(printable(f"Wrote {output}. Build it with: boxwright build {shlex.quote(output)}"))


def _entry(source: "Source", folder: str) -> Iterator[str]:
    from boxwright.annotations.registry import PARSERS

    yield f"  - format: {_scalar(source.format)}\n"
    yield f"    annotations: {_scalar(_from_folder(source.annotations, folder))}\n"
    yield f"    images: {_scalar(_from_folder(source.images, folder))}\n"
    if source.split:
        yield f"    split: {source.split}  # From the name of its folder or file.\n"
    if source.split_by_folder:
        yield "    split_by_folder: true  # Images below a folder such as val/ go to that split.\n"
    if options := PARSERS[source.format].options:
        yield f"    # options: {{}}  # Any of: {', '.join(options)}.\n"


def _from_folder(path: str, folder: str) -> str:
    """Relative where the two could be moved together."""
    if not (path.startswith("/") and folder.startswith("/")) or posixpath.commonpath([path, folder]) == "/":
        return path
    relative = posixpath.relpath(path, folder)
    return f"./{relative}" if relative.startswith("~") else relative


def _scalar(text: str) -> str:
    """JSON's strings are YAML's too, once nothing unprintable is left in them."""
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else printable(json.dumps(text, ensure_ascii=False))
