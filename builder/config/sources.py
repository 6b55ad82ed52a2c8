"""The `sources` section."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations import detect
from boxwright.annotations.detect.find import Find
from boxwright.annotations.listing import annotation_files
from boxwright.annotations.registry import PARSERS
from boxwright.builder.config.conform import conform_options, resolved
from boxwright.builder.config.document import input_path
from boxwright.builder.config.labels import load_labels
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.remedies import EVERY_SOURCE, about_source
from boxwright.schemas.splits import split_name
from boxwright.schemas.text import quoted

Entry = Mapping[str, Any]


def load_sources(entries: Sequence[Entry], base: str | None, output: str) -> tuple[Source, ...]:
    sources: list[Source] = []
    for index, entry in enumerate(entries):
        if not entry.get("skip"):
            with about_source(key := _key(index, entries)):
                loaded = _load(entry, f"sources[{index}]", base, output)
            labels = load_labels(entry["labels"], base, f"{key}.labels") if entry.get("labels") else None
            sources += (replace(source, labels=labels, key=key, shares_key=len(loaded) > 1) for source in loaded)
    if not sources:
        raise ConfigError("Every source has `skip` set. Keep at least one.")
    return _named(sources)


def completed(entries: Sequence[Entry], finds: Mapping[str, tuple[detect.Discovery, Find]]) -> Iterator[Entry]:
    """Yields the entries for DATASETs, each with what detection finds where the command line gives nothing."""
    for index, entry in enumerate(entries):
        if entry.get("skip") or entry["annotations"] not in finds:
            yield entry
            continue
        discovery, find = finds[entry["annotations"]]
        with about_source(_key(index, entries)):
            options = _options(entry, f"sources[{index}]", None, find.format)
            source = discovery.source(find, _images(entry, f"sources[{index}]", None), options)
        found = {"split": source.split, "split_by_folder": source.split_by_folder, "options": source.options}
        given = {name: value for name, value in entry.items() if name != "options"}
        yield {name: value for name, value in found.items() if value} | given | {"images": source.images}


def _key(index: int, entries: Sequence[Entry]) -> str:
    return f"sources.{index}" if len(entries) > 1 else EVERY_SOURCE


def _load(entry: Entry, key: str, base: str | None, output: str) -> list[Source]:
    """Returns the sources of one entry. A folder of COCO files, for one, gives several."""
    format = entry["format"].lower() if "format" in entry else None
    options_for = partial(_options, entry, key, base)
    if format:
        options_for(format)  # A mistake in the config comes before what is wrong with the files.
    annotations = detect.entered(typed := storage.absolute(entry["annotations"], base), format)
    if not (storage.is_folder(annotations) or any(annotation_files(annotations, ("",)))):
        raise ConfigError(f"{key}.annotations: nothing is at {typed}. Relative paths start at the config file.")
    images = _images(entry, key, base)
    try:
        split = split_name(entry.get("split"))
    except ValueError as error:
        raise ConfigError(f"{key}.split: {error} Choose another.") from None
    name, by_folder = entry.get("name", ""), entry.get("split_by_folder", False)
    found_in = detect.entered(storage.absolute(entry["found_in"], base), format) if "found_in" in entry else annotations
    return [
        replace(source, split=split, name=name, split_by_folder=by_folder, found_in=found_in)
        for source in detect.complete(annotations, format=format, images=images, options_for=options_for, output=output)
    ]


def _images(entry: Entry, key: str, base: str | None) -> str | None:
    if "images" not in entry:
        return None
    if not storage.is_folder(images := storage.into_archives(typed := storage.absolute(entry["images"], base))):
        advice = (
            "If it is an archive, unpack it: only .zip and .tar are read" if storage.stat(images) else "Check the path"
        )
        raise ConfigError(f"{key}.images: there is no folder {typed}. {advice}.")
    return images


def _options(entry: Entry, key: str, base: str | None, format: str) -> dict[str, Any]:
    """Returns the entry's options as the format's parser declares them, with paths made absolute."""
    try:
        schemas = PARSERS[format].options
    except ConfigError as error:
        raise ConfigError(f"{key}.format: {error}") from None
    options = resolved(conform_options(entry.get("options", {}), schemas, f"{key}.options"))
    return {
        name: input_path(value, base) if isinstance(value, str) and is_path_option(schemas[name]) else value
        for name, value in options.items()
    }


def is_path_option(schema: Mapping[str, Any]) -> bool:
    return schema.get("format") == "path"


def _named(sources: list[Source]) -> tuple[Source, ...]:
    """Gives each source a name. One name stands for one images folder, so with a file name it identifies an image."""
    folders: dict[str, str] = {}
    for source in sources:
        folder = storage.real(source.images)
        if source.name and folders.setdefault(source.name, folder) != folder:
            raise ConfigError(
                f"sources: the name {quoted(source.name)} stands for two images folders, {folders[source.name]} and "
                f"{folder}. Give each source its own name."
            )

    def default_name(source: Source) -> str:
        plain, folder = storage.unpacked_name(source.images) or "images", storage.real(source.images)
        names = (plain if number == 1 else f"{plain}-{number}" for number in count(1))
        return next(name for name in names if folders.setdefault(name, folder) == folder)

    return tuple(replace(source, name=source.name or default_name(source)) for source in sources)
