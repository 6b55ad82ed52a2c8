"""The options that several commands share, and how they become a config."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from boxwright.schemas.errors import ConfigError, DataError

if TYPE_CHECKING:
    from boxwright.builder.config.settings import Setting
    from boxwright.schemas.config import Config


class Request(NamedTuple):
    """The arguments of `build` or `check`. Whatever is given here overrides the config."""

    target: str
    beam_options: tuple[str, ...]  # Click puts any further DATASETs before them.
    output: str | None
    source_format: str | None
    images: str | None
    split: str | None
    limit: int | None
    runner: str | None
    no_cache: bool
    settings: tuple[str, ...]
    include: tuple[str, ...]
    to: str | None = None
    as_json: bool = False


set_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Any config key, dotted, with a YAML value."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, and all else on stderr.")
include_option = click.option(
    "--include",
    multiple=True,
    metavar="masks,keypoints",
    help="What to keep beside the boxes: masks, keypoints, rotation, attributes.",
)


def job_options(command: Callable[..., int]) -> Callable[..., int]:
    options = [
        click.argument("target", metavar="CONFIG|DATASET..."),
        click.argument("beam_options", nargs=-1, metavar="[-- BEAM_OPTIONS]"),
        click.option("-o", "--output", metavar="DIR", help="The output folder, in place of the config's."),
        click.option("--from", "source_format", metavar="FORMAT", help="A DATASET's annotation format."),
        click.option("--images", metavar="DIR", help="A DATASET's images folder."),
        click.option("--split", metavar="train=0.8,val=0.2", help="Ratios for images with no declared split."),
        include_option,
        click.option("--limit", type=click.IntRange(1), metavar="N", help="A trial on a seeded sample of N images."),
        click.option("--runner", metavar="NAME", help="direct, flink, dataflow, or another Beam runner."),
        click.option("--no-cache", is_flag=True, help="Inspect every image and write every shard again."),
        set_option,
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def run_job(request: Request, *, checking: bool = False) -> int:
    """Runs a build or a check, and returns the exit status."""
    from boxwright.builder.cli import json_output
    from boxwright.builder.cli.terminal import run_and_show

    with json_output.keeping_stdout_clear(request.as_json):
        config = config_for(request, checking=checking)
        result = run_and_show(config)
    if request.as_json:
        json_output.print_result(result, config.output.path)
    return 0 if result.summary.refusal is None else DataError.exit_status


def config_for(request: Request, *, checking: bool = False) -> "Config":
    from msgspec.structs import replace

    from boxwright import storage
    from boxwright.annotations import detect
    from boxwright.builder.config.load import interpret, open_config

    others = list(takewhile(lambda word: not word.startswith("-"), request.beam_options))
    targets = [existing(target) for target in (request.target, *others)]
    configs = [target for target in targets if storage.stat(target) and detect.is_config(target)]
    if (is_config := bool(configs)) and others:
        raise ConfigError(f"{configs[0]} is a config, which must be given alone. List the others in its `sources`.")
    if is_config and (request.source_format or request.images):
        raise ConfigError("--from and --images describe a DATASET. In a config, set them in `sources`.")
    settings = settings_for(_flag_values(request), request.source_format, request.images, request.settings)
    base, found_in = None, dict[str, str]()
    if is_config:
        sections, base = open_config(targets[0], settings)
    else:
        sections, found_in = detect_sections(targets, settings)
    if checking:
        sections["output"] = {"path": storage.absolute("boxwright-check")} | sections.get("output", {})
        sections["output"].pop("formats", None)  # Their extras need not be installed.
    config = interpret(sections, base)
    return replace(
        config,
        sources=tuple(
            replace(source, found_in=found_in.get(source.found_in, source.found_in)) for source in config.sources
        ),
        output=replace(config.output, formats=()) if checking else config.output,
        runner=replace(config.runner, arguments=request.beam_options[len(others) :]),
    )


def existing(target: str) -> str:
    """Returns the absolute path of a CONFIG or a DATASET."""
    from boxwright import storage

    path = storage.through_archives(typed := storage.absolute(target))
    if not (storage.stat(path) or storage.is_folder(path)):
        raise ConfigError(f"Nothing is at {typed}. Give a config file, or a dataset's folder or annotation file.")
    return path


def settings_for(
    flags: dict[str, Any], source_format: str | None, images: str | None, arguments: tuple[str, ...]
) -> "list[Setting]":
    """Returns the flags as the settings that they are short for, followed by each `--set`, which overrides them."""
    from boxwright import storage
    from boxwright.builder.config.settings import Setting, parse_setting

    flags = flags | {"sources.format": source_format, "sources.images": images and storage.absolute(images)}
    return [*(Setting(*pair) for pair in flags.items() if pair[1] is not None), *map(parse_setting, arguments)]


def detect_sections(datasets: Sequence[str], settings: "list[Setting]") -> tuple[dict[str, Any], dict[str, str]]:
    """Returns what `open_dataset_config` does, and prints the sources that were found."""
    from boxwright.builder.cli.terminal import show_sources
    from boxwright.builder.config.dataset import open_dataset_config

    sections, found_in = open_dataset_config(datasets, settings)
    show_sources(sections["sources"])
    return sections, found_in


def included_kinds(include: tuple[str, ...]) -> list[str] | None:
    """Returns the words of every `--include`, or None if there is none."""
    return ",".join(include).replace(",", " ").split() if include else None


def _flag_values(request: Request) -> dict[str, Any]:
    """Returns the value of each flag under its config key, with None for a flag that is not given."""
    from boxwright import storage

    return {
        "output.path": storage.absolute(request.output) if request.output else None,
        "output.formats": None if request.to is None else [name.strip() for name in request.to.split(",")],
        "output.cache": False if request.no_cache else None,
        "splits.ratios": None if request.split is None else _ratios(request.split),
        "objects.include": included_kinds(request.include),
        "runner.name": request.runner or None,
        "limit": request.limit,
    }


def _ratios(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",")]
    ratios = {name.strip(): ratio.strip() for name, _, ratio in pairs}
    if len(ratios) < len(pairs) or not all(ratios.values()):
        raise ConfigError(f"--split cannot be {text!r}. Give each split once with its ratio: train=0.8,val=0.2.")
    return ratios
