from typing import TYPE_CHECKING

import click

from boxwright.builder.cli.commands.options import set_option
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.text import counted, printable, quoted, some

if TYPE_CHECKING:
    from boxwright.records.containers.files import Container


@click.command("convert")
@click.argument("source", metavar="SRC")
@click.argument("destination", metavar="DST")
@click.argument("beam_options", nargs=-1, metavar="[-- BEAM_OPTIONS]")
@click.option("--to", "target", type=click.Choice(["tfrecord", "ofrecord", "jsonl"]), required=True)
@click.option("--shards", type=click.IntRange(1), metavar="N", help="Write N even files, not as many as were read.")
@click.option("--split", metavar="NAME", help="Only this split of a dataset.")
@click.option("--runner", default="direct", metavar="NAME", help="direct (the default), flink, dataflow or another.")
@set_option
def command(
    source: str,
    destination: str,
    beam_options: tuple[str, ...],
    target: "Container",
    shards: int | None,
    split: str | None,
    runner: str,
    settings: tuple[str, ...],
) -> None:
    """Convert or repartition TFRecord, OFRecord and JSON Lines.

    SRC is a dataset, a folder, a file, or a glob in quotes, with any features. DST is a new or empty folder.
    """
    from msgspec.structs import replace

    from boxwright import storage
    from boxwright.builder.cli.shard_paths import find_shards, no_records
    from boxwright.builder.config.load import load_runner
    from boxwright.builder.config.settings import Setting, parse_setting
    from boxwright.pipelines.convert import convert

    if beam_options and not beam_options[0].startswith("--"):
        raise ConfigError(
            f"{quoted(beam_options[0])} is one path too many. Put a glob in quotes, so that the shell leaves it alone."
        )
    runner_config = load_runner([Setting("runner.name", runner), *map(parse_setting, settings)])
    source, destination = storage.absolute(source), storage.absolute(destination)
    found = find_shards(source, split)
    if found.special_format:
        raise ConfigError(
            f"{source} is {found.special_format}, and convert reads only TFRecord, OFRecord and JSON Lines. "
            f"Build the dataset again with {'tfrecord' if target == 'jsonl' else target} among its formats."
        )
    found.require_listed_sizes()
    if not (files := list(found.record_files())):
        raise no_records(source)
    written = convert(files, destination, target, shards, replace(runner_config, arguments=beam_options))

    records, parts = sum(written.shards.values()), len(written.shards)
    lines = [f"Wrote {counted(records, 'record')} to {counted(parts, f'{target} file')} in {destination}"]
    if shards and parts < shards:
        lines.append(f"There are fewer files than the {shards:,} asked for, because none may be empty.")
    if len(splits := list(dict.fromkeys(str(entry.split) for entry in found.entries))) > 1:
        lines.append(f"They join the splits {some(splits)}. To keep them apart, convert each with --split.")
    lines += [
        f"TFRecord has no {old}, so {quoted(key)} is now {new}, with the same values."
        for key, old, new in written.retyped
    ]
    click.echo("\n".join(map(printable, lines)))
