"""Checks a document against a JSON Schema, with messages that name the key."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from boxwright import schemas
from boxwright.builder.config.document import Bare
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.text import quoted, suggestion

Schema = Mapping[str, Any]

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null")
_MAX_DEPTH = 20  # A YAML anchor can contain itself.
_TYPE_NAMES = {
    "object": "a mapping of keys to values",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}


@cache
def config_schema() -> Schema:
    schema: Schema = json.loads(Path(schemas.__file__).with_name("json").joinpath("config.schema.json").read_bytes())
    return schema


def is_null(value: Any) -> bool:
    """Tells whether the value is YAML's null, which leaves a key at its default."""
    return value is None or (isinstance(value, Bare) and value in _NULLS)


def conform(value: Any, schema: Schema, key: str = "") -> Any:
    """Returns the value with the types that the schema asks for. `key` is where it stands in the config."""
    typed = _typed(value, schema, 0)
    problems = sorted({_explain(error, key) for error in Draft202012Validator(schema).iter_errors(typed)})
    if problems:
        raise ConfigError("\n".join(problems))
    return typed


def conform_options(options: Any, properties: Schema, key: str) -> dict[str, Any]:
    """Returns a format's options, checked against the schema of each."""
    return dict(conform(options, {"type": "object", "additionalProperties": False, "properties": properties}, key))


def resolved(value: Any) -> Any:
    """Returns a value that no schema describes, with bare words read as YAML would read them."""
    if isinstance(value, dict):
        return {key: resolved(item) for key, item in value.items()}
    if isinstance(value, list):
        return [resolved(item) for item in value]
    if isinstance(value, Bare):
        typed = _scalar(value, {"integer", "number"})
        return {"true": True, "false": False}.get(value.lower(), typed if str(typed) == value else str(value))
    return value


def _typed(value: Any, schema: Schema, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise ConfigError(f"The config is nested more than {_MAX_DEPTH} levels deep. Check its anchors and brackets.")
    choices = [schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    schema = {keyword: rule for choice in reversed(choices) for keyword, rule in choice.items()}
    types = {name for choice in choices for name in _listed(choice.get("type", ()))}
    if types == {"array"} and not isinstance(value, list | tuple | set | frozenset):
        value = [value]
    if isinstance(value, Mapping):
        known, others = schema.get("properties", {}), schema.get("additionalProperties")
        return {
            str(key): _typed(item, known.get(key, others if isinstance(others, Mapping) else {}), depth + 1)
            for key, item in value.items()
            if not (key in known and is_null(item))
        }
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return [_typed(item, schema.get("items", {}), depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if "enum" in schema and isinstance(value, str):
        return next((word for word in schema["enum"] if str(word).lower() == value.lower()), str(value))
    return _scalar(value, types) if types else value


def _scalar(value: Any, types: set[str]) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, int) and not isinstance(value, bool) and types == {"string"}:
        return str(value)
    if isinstance(value, float) and value.is_integer() and types == {"integer"}:
        return int(value)
    if isinstance(value, str) and (isinstance(value, Bare) or "string" not in types):
        if "boolean" in types and value.lower() in _FLAGS:
            return _FLAGS[value.lower()]
        if types & {"integer", "number"}:
            with suppress(ValueError):
                return int(value)
            with suppress(ValueError):
                return _scalar(float(value), types)
        return str(value)
    return value


def _listed(types: str | Iterable[str]) -> list[str]:
    return [types] if isinstance(types, str) else list(types)


def _explain(error: ValidationError, key: str) -> str:
    for step in error.absolute_path:
        key += f"[{step}]" if isinstance(step, int) else f".{step}"
    key, rule, value = key.removeprefix("."), error.validator_value, error.instance
    inside = f"{key}." if key else ""
    seen = quoted(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))
    match error.validator, rule, value, error.schema:
        case "additionalProperties", _, dict(given), {"properties": known}:
            unknown = (name for name in given if name not in known)
            return "\n".join(f"{inside}{name} is not a known key. {suggestion(name, known)}" for name in unknown)
        case "required", list(required), dict(given), _:
            return "\n".join(f"{inside}{name} is missing. Add it." for name in required if name not in given)
        case "enum", list(words), _, _:
            return f"{key} cannot be {seen}. {suggestion(str(value), map(str, words))}"
        case "type", str(types) | list(types), _, _:
            wanted = " or ".join(_TYPE_NAMES.get(name, name) for name in _listed(types))
            return f"{key or 'The config'} is {seen}, but must be {wanted}."
        case "minimum" | "maximum", _, _, _:
            return f"{key} is {value}, but must be at {'least' if error.validator == 'minimum' else 'most'} {rule}."
        case "minItems" | "minLength", 1, _, _:
            return f"{key} is empty. Give it a value."
    return f"{key} cannot be {seen}: {error.message}."
