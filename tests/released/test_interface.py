"""interface.txt lists every public name, parameter, flag, config key and finding code. Lines may be added to it,
and parameters with a default appended. Nothing may be taken out: programs rely on it.
"""

import inspect
import json
from enum import Enum
from importlib.resources import files
from pathlib import Path

import click

import boxwright
from boxwright.annotations.registry import PARSERS
from boxwright.builder import cli
from boxwright.records.registry import FORMATS

MADE_BY_OPEN = ("Dataset", "Item")  # Their constructors are not public.


def signature(name, value):
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return name
    words = [
        "*" * (each.kind is each.KEYWORD_ONLY) + each.name + "=" * (each.default is not each.empty)
        for each in parameters
    ]
    return f"{name}({', '.join(words)})"


def python_names():
    yield from (signature(f"storage.{name}", getattr(boxwright.storage, name)) for name in ("read", "open", "stat"))
    for name in boxwright.__all__:
        value = getattr(boxwright, name)
        if inspect.isclass(value) and issubclass(value, Enum):
            yield from (f"{name}.{member.name} = {member.value}" for member in value)
            continue
        yield name if name in MADE_BY_OPEN else signature(name, value)
        if inspect.isclass(value):
            members = {*vars(value), *inspect.get_annotations(value)} - set(getattr(value, "__struct_fields__", ()))
            for member in (member for member in members if not member.startswith("_")):
                found = getattr(value, member, None)
                yield signature(f"{name}.{member}", found if inspect.isroutine(found) else None)


def flags():
    context = click.Context(cli.boxwright)
    commands = {name: cli.boxwright.get_command(context, name) for name in cli.boxwright.list_commands(context)}
    for name, command in {"": cli.boxwright, **commands}.items():
        for parameter in command.params:
            yield from (f"$ boxwright {name} {flag}" for flag in parameter.opts + parameter.secondary_opts)


def config_keys(prefix, properties):
    for key, schema in properties.items():
        yield f"config {prefix}{key}" + "".join(f" {choice}" for choice in schema.get("enum", ()))
        yield from config_keys(f"{prefix}{key}.", schema.get("items", schema).get("properties", {}))


def describe_interface():
    schema = json.loads(files("boxwright.schemas").joinpath("json/config.schema.json").read_text("utf-8"))
    lines = [*python_names(), *flags(), *config_keys("", schema["properties"])]
    for name in PARSERS.built_in:
        lines += f"config sources.format {name}", *config_keys(f"sources.options ({name}) ", PARSERS[name].options)
    for name in FORMATS.built_in:
        lines += f"config output.formats {name}", *config_keys(f"output.options.{name}.", FORMATS[name].options_schema)
    return sorted(lines)


def test_the_public_interface_is_the_listed_one():
    assert describe_interface() == Path(__file__).with_name("interface.txt").read_text("utf-8").splitlines()
