"""What `build` and `check` share: their options, and the way from those to a config."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from boxwright.schemas.errors import ConfigError

if TYPE_CHECKING:
    from boxwright.schemas.config import Config, Source

Command = TypeVar("Command", bound=Callable[..., Any])


class Request(NamedTuple):
    """The command line. Whatever is given here overrides the config."""

    target: str
    beam_options: tuple[str, ...]
    output: str | None
    source_format: str | None
    images: str | None
    split: str | None
    limit: int | None
    runner: str | None
    no_cache: bool
    to: str | None = None


def job_options(command: Command) -> Command:
    options = [
        click.argument("target", metavar="CONFIG|DATASET"),
        click.argument("beam_options", nargs=-1, metavar="[-- BEAM_OPTIONS]"),
        click.option("-o", "--output", metavar="DIR", help="The output folder, in place of the config's."),
        click.option("--from", "source_format", metavar="FORMAT", help="A DATASET's annotation format."),
        click.option("--images", metavar="DIR", help="A DATASET's images folder."),
        click.option("--split", metavar="train=0.8,val=0.2", help="Ratios for images with no declared split."),
        click.option("--limit", type=click.IntRange(1), metavar="N", help="Take a seeded sample of N images."),
        click.option("--runner", metavar="NAME", help="direct, flink, dataflow, or another Beam runner."),
        click.option("--no-cache", is_flag=True, help="Inspect every image and write every shard again."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def config_for(request: Request, *, checking: bool = False) -> "Config":
    from msgspec.structs import replace

    from boxwright.builder.config.load import interpret, open_config
    from boxwright.schemas import storage

    if request.beam_options and not request.beam_options[0].startswith("-"):
        raise click.UsageError(f"Got the unexpected argument {request.beam_options[0]!r}.")
    sections, base = _sections(request)
    output = sections.setdefault("output", {})
    if request.output or (checking and "path" not in output):
        output["path"] = storage.absolute(request.output or "boxwright-check")
    if request.to is not None:
        output["formats"] = [name.strip() for name in request.to.split(",")]
    if checking:
        output.pop("formats", None)  # Their extras need not be installed.
    if request.no_cache:
        output["cache"] = False
    if request.split is not None:
        sections.setdefault("splits", {})["ratios"] = _ratios(request.split)
    if request.runner:
        sections.setdefault("runner", {})["name"] = request.runner
    config = interpret(open_config(sections)[0], base)
    return replace(
        config,
        output=replace(config.output, formats=()) if checking else config.output,
        runner=replace(config.runner, arguments=request.beam_options),
        limit=request.limit,
    )


def discovered(target: str, source_format: str | None, images: str | None) -> "list[Source]":
    """The sources in a DATASET, which are also shown."""
    from boxwright.annotations import detect
    from boxwright.builder.terminal import show_sources
    from boxwright.schemas import storage

    images = storage.absolute(images) if images else None
    if images and not storage.is_folder(images):
        raise ConfigError(f"--images: there is no folder {images}. Check the path.")
    sources = detect.discover(target, format=source_format and source_format.lower(), images=images)
    show_sources(sources)
    return sources


def _sections(request: Request) -> tuple[dict[str, Any], str | None]:
    from boxwright.annotations import detect
    from boxwright.builder.config.load import open_config
    from boxwright.schemas import storage

    target = storage.absolute(request.target)
    if not (storage.stat(target) or storage.is_folder(target)):
        raise ConfigError(f"Nothing is at {target}. Give a config file, or a dataset's folder or annotation file.")
    if storage.stat(target) and detect.is_config(target):
        if request.source_format or request.images:
            raise ConfigError("--from and --images describe a DATASET. In a config, set them in `sources`.")
        return open_config(target)
    sources = discovered(target, request.source_format, request.images)
    fields = ("format", "annotations", "images", "split", "split_by_folder", "options")
    return {"sources": [{name: getattr(source, name) for name in fields} for source in sources]}, None


def _ratios(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",")]
    ratios = {name.strip(): ratio.strip() for name, _, ratio in pairs}
    if len(ratios) < len(pairs) or not all(ratios.values()):
        raise ConfigError(f"--split cannot be {text!r}. Give each split once with its ratio: train=0.8,val=0.2.")
    return ratios
