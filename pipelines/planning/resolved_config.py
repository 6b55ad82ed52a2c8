"""A loaded config as a document that loads as the same config again, wherever it lies."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from boxwright import storage
from boxwright.annotations.registry import PARSERS
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Config, Labels, Select, Source
from boxwright.schemas.remedies import EVERY_SOURCE

Document = dict[str, Any]

_OF_THIS_FOLDER = "path", "cache", "rebalance", "allow_unsafe_publish"
_HIDDEN = "HIDDEN"
_SECRET_NAME = re.compile(r"secret|passw|pwd|token|credential|auth(?!or)|authoriz|(?:api|access|private).?key", re.I)
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_QUERY_IN_URL = re.compile(r"(://[^?\s]*\?)\S+")


def resolved_config(config: Config) -> Document:
    """Leaves out what changes no record: the runner with its secrets, and what concerns only this output folder."""
    output, splits = config.output, config.splits
    sources = [_source(source) for source in config.sources]
    if len(sources) == 1 and config.sources[0].key != EVERY_SOURCE:  # A built dataset names its records by this.
        sources.append({"annotations": sources[0]["annotations"], "skip": True})
    formats = {name: _options(options, FORMATS[name]) for name, options in output.options.items()}
    document = {
        "sources": sources,
        "labels": _labels(config.labels),
        "objects": _section(config.objects),
        "select": _select(config.select),
        "splits": _section(splits, ratios=splits.given_ratios or None, given_ratios=None),
        "images": _section(config.images, range=config.images.range or "auto"),
        "tiles": config.tiles and _section(config.tiles),
        "validation": _section(config.validation),
        "output": _section(output, options=formats, **dict.fromkeys(_OF_THIS_FOLDER)),
        "limit": config.limit,
    }
    return _given(document)


def _source(source: Source) -> Document:
    parser = PARSERS[source.format]
    options = {
        name: _path(value) if isinstance(value, str) and parser.options.get(name, {}).get("format") == "path" else value
        for name, value in source.options.items()
    }
    return _section(
        source,
        annotations=_path(source.annotations),
        images=_path(source.images),
        found_in=None if source.found_in in ("", source.annotations) else _path(source.found_in),
        options=_options(options, parser),
        labels=source.labels and _labels(source.labels),
        **dict.fromkeys(("key", "shares_key", "include")),
    )


def _labels(labels: Labels) -> Document:
    return _section(labels, ignore=sorted(labels.ignore), keep=labels.keep and sorted(labels.keep))


def _select(select: Select) -> Document:
    include, exclude = (
        [_path(each.path) if each.path else each.entry for each in filters]
        for filters in (select.include, select.exclude)
    )
    return _section(select, include=include, exclude=exclude, base=_path(select.base) if include or exclude else None)


def _section(struct: Struct, **changes: object) -> Document:
    """Takes every field, so that a new setting is recorded unless it is named here."""
    return _given(asdict(struct) | changes)


def _given(values: Mapping[str, object]) -> Document:
    return {key: value for key, value in values.items() if value is not None}


def _path(path: str) -> str:
    return _USER_IN_URL.sub("", storage.as_typed(path))


def _options(options: Mapping[str, Any], owner: type) -> Any:
    """Our own formats have no secret option, and a class or a column may well be named `token`."""
    return dict(options) if owner.__module__.startswith("boxwright.") else _without_secrets(options)


def _without_secrets(value: Any, name: str = "") -> Any:
    """Hides a URL's user and query, and any value under a name such as `token`."""
    if isinstance(value, Mapping):
        return {key: _without_secrets(item, f"{name}.{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_secrets(item, name) for item in value]
    if _SECRET_NAME.search(name) and not isinstance(value, bool):
        return _HIDDEN
    return _QUERY_IN_URL.sub(rf"\1{_HIDDEN}", _USER_IN_URL.sub("", value)) if isinstance(value, str) else value
