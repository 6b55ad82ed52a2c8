"""`--set KEY=VALUE`: changes to a config, given on the command line."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from boxwright.builder.config.conform import Schema, config_schema, is_null
from boxwright.builder.config.document import Bare, parse_yaml
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.remedies import setting
from boxwright.schemas.text import counted, quoted


class Setting(NamedTuple):
    key: str  # Dotted.
    value: Any  # `Bare` text is YAML that is yet to be read, once the key's type is known.
    appends: bool = False  # `KEY+=VALUE` adds to a list.


def parse_setting(argument: str) -> Setting:
    key, equals, text = argument.partition("=")
    key = re.sub(r"^sources\[(\d+)\]", r"sources.\1", key.strip())
    if not (key and equals):
        raise ConfigError(f"The setting {quoted(argument)} is not KEY=VALUE, as in --set validation.max_rejected=1")
    return Setting(key.removesuffix("+"), Bare(text.strip()), key.endswith("+"))


def with_settings(document: Any, settings: Iterable[Setting]) -> Any:
    """Returns a copy of the config document with each value in its place. A later setting wins."""
    for each in settings:
        document = _changed(document, each.key, config_schema(), each)
    return document


def _changed(node: Any, key: str, schema: Schema, whole: Setting) -> Any:
    """Returns the node with the value put at `key`, the part of the setting's key that is left."""
    if not key:
        value = _value_for(schema, whole)
        return [*_as_list(node), *_as_list(value)] if whole.appends else value
    if isinstance(node, list) and schema.get("items", {}).get("type") == "object":
        return _changed_sources(node, key, schema["items"], whole)
    if not (isinstance(node, Mapping) or is_null(node)):
        outer = whole.key.removesuffix(f".{key}")
        raise ConfigError(f"Cannot set {quoted(whole.key)}, because {quoted(outer)} has no keys. Set all of it.")
    mapping = dict(node) if isinstance(node, Mapping) else {}
    values = schema.get("additionalProperties")
    if isinstance(values, Mapping) and values["type"] != "object":  # Its keys are names, which may hold dots.
        changed = mapping | {key: _changed(mapping.get(key), "", values, whole)}
        return {name: value for name, value in changed.items() if name != key or not is_null(value)}
    first, _, rest = key.partition(".")
    return mapping | {first: _changed(mapping.get(first), rest, schema.get("properties", {}).get(first, {}), whole)}


def _as_list(value: Any) -> list[Any]:
    return [] if is_null(value) else value if isinstance(value, list) else [value]


def _changed_sources(sources: list[Any], key: str, schema: Schema, whole: Setting) -> list[Any]:
    first, _, rest = key.partition(".")
    if not first.isdecimal():
        return [_changed(source, key, schema, whole) for source in sources]
    if (index := int(first)) >= len(sources):
        raise ConfigError(f"Cannot set {quoted(whole.key)}: of {counted(len(sources), 'source')}, the first is 0.")
    return [*sources[:index], _changed(sources[index], rest, schema, whole), *sources[index + 1 :]]


def _value_for(schema: Schema, whole: Setting) -> Any:
    """Reads only lists, mappings and quoted text as YAML, so that a comma, a glob or a pattern needs no quotes."""
    text = whole.value
    if not isinstance(text, Bare):
        return text
    if text.startswith(("'", '"') if schema.get("type") == "string" else ("'", '"', "[", "{")):
        return parse_yaml(text, f"The value of {quoted(whole.key)}")
    if schema.get("type") == "array" and "," in text:
        items = [item.strip() for item in text.split(",")]
        raise ConfigError(
            f"{quoted(text)} may be one value of {whole.key} or several. "
            f"Use {setting(whole.key, items)} or {setting(whole.key, [str(text)])}"
        )
    return text
