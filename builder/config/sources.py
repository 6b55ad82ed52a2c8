"""The `sources` section."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from msgspec.structs import replace

from boxwright.annotations import detect
from boxwright.annotations.listing import annotation_files
from boxwright.annotations.registry import PARSERS
from boxwright.builder.config.conform import conform_options, resolved
from boxwright.schemas import storage
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.splits import split_name
from boxwright.schemas.text import quoted


def load_sources(entries: Sequence[Mapping[str, Any]], base: str | None) -> tuple[Source, ...]:
    return _named([source for index, entry in enumerate(entries) for source in _load(entry, f"sources[{index}]", base)])


def _load(entry: Mapping[str, Any], key: str, base: str | None) -> list[Source]:
    """One entry may stand for several sources, as a YOLO data file does for its splits."""
    annotations = storage.absolute(entry["annotations"], base)
    images = storage.absolute(entry["images"], base) if "images" in entry else None
    format = entry["format"].lower() if "format" in entry else None
    options = entry.get("options", {})
    if format:
        try:
            parser = PARSERS[format]
        except ConfigError as error:
            raise ConfigError(f"{key}.format: {error}") from None
        options = conform_options(options, parser.options, f"{key}.options")
    if isinstance(options.get("names"), str):  # YOLO's file of class names.
        options = {**options, "names": storage.absolute(options["names"], base)}
    if not (storage.is_folder(annotations) or any(annotation_files(annotations, ("",)))):
        raise ConfigError(f"{key}.annotations: nothing is at {annotations}. Relative paths start at the config file.")
    if images and not storage.is_folder(images):
        raise ConfigError(f"{key}.images: there is no folder {images}. Relative paths start at the config file.")
    try:
        split = split_name(entry.get("split"))
    except ValueError as error:
        raise ConfigError(f"{key}.split: {error} Choose another.") from None
    return [
        replace(
            source,
            name=entry.get("name", ""),
            split_by_folder=entry.get("split_by_folder", False),
            options=resolved(
                conform_options({**source.options, **options}, PARSERS[source.format].options, f"{key}.options")
            ),
        )
        for source in detect.complete(annotations, format=format, images=images, split=split, options=resolved(options))
    ]


def _named(sources: list[Source]) -> tuple[Source, ...]:
    """A name stands for one images folder, so that with a file name it identifies an image."""
    folders: dict[str, str] = {}
    for source in sources:
        folder = storage.real(source.images)
        if source.name and folders.setdefault(source.name, folder) != folder:
            raise ConfigError(
                f"sources: the name {quoted(source.name)} stands for two images folders, {folders[source.name]} and "
                f"{folder}. Give each source its own name."
            )

    def default_name(source: Source) -> str:
        plain, folder = storage.name(source.images) or "images", storage.real(source.images)
        names = (plain if number == 1 else f"{plain}-{number}" for number in count(1))
        return next(name for name in names if folders.setdefault(name, folder) == folder)

    return tuple(replace(source, name=source.name or default_name(source)) for source in sources)
