"""Reads YAML and JSON without deciding what a bare word means, so that the classes `no` and `007` stay text."""

import json
import re
from collections.abc import Hashable
from itertools import chain
from typing import Any, ClassVar

import yaml

from boxwright import storage
from boxwright.annotations.text import UnreadableError, decode
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.limits import MAX_CONFIG_VALUES
from boxwright.schemas.text import quoted

# No-break spaces, as pasted from a web page, where YAML needs real ones.
_PASTED_SPACE = re.compile(r"^[ \xa0]+|(?<=[:,-])\xa0+", re.MULTILINE)


class Bare(str):
    """Marks a scalar written without quotes. The schema decides whether it is text, a number or a flag."""


def read_document(path: str) -> Any:
    text = read_text(path)
    try:
        # JSON first, because YAML allows neither its tabs nor its surrogate pairs.
        return json.loads(text, parse_int=Bare, parse_float=Bare, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, RecursionError):
        return parse_yaml(text, path)
    except ValueError as error:
        raise ConfigError(f"{path} cannot be read as a config: {error}") from None


def parse_yaml(text: str, place: str) -> Any:
    """Returns the value of YAML text. `place` says in a message where the text comes from."""
    try:
        return yaml.load(_PASTED_SPACE.sub(lambda match: " " * len(match[0]), text), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(
            f"{place}{line}: {error.problem}. Indent with spaces, and put 'single quotes' around text with punctuation."
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{place} cannot be read as a config: {error}") from None


def input_path(written: str, base: str | None) -> str:
    """Returns the path of a file that a config names, which may lie in an archive."""
    return storage.through_archives(storage.absolute(written, base))


def read_text(path: str) -> str:
    if not storage.stat(path):
        raise ConfigError(f"There is no file {path}. Check the path.")
    try:
        return "".join(decode(storage.read(path), None))
    except UnreadableError as error:
        line = error.line or 1
        raise ConfigError(f"{path}, line {line}: the text is not in the UTF-8 encoding. Save it as UTF-8.") from None


def _without_repeats(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {quoted(key)} is given twice. Keep one.")
        mapping[key] = value
    return mapping


def _size(node: yaml.Node, known: dict[int, int]) -> int:
    """Returns the number of values in the node with its aliases written out, without writing them out."""
    if id(node) not in known:
        known[id(node)] = MAX_CONFIG_VALUES  # The size of a node that contains itself.
        inside = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        known[id(node)] = 1 if isinstance(node, yaml.ScalarNode) else 1 + sum(_size(each, known) for each in inside)
    return known[id(node)]


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_document(self, node: yaml.Node) -> Any:
        if _size(node, {}) > MAX_CONFIG_VALUES:
            raise ValueError(f"its nested aliases stand for more than {MAX_CONFIG_VALUES:,} values. Use fewer of them.")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        _without_repeats([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        return super().construct_mapping(node, deep)

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return str(node.value) if node.style else Bare(node.value)


_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])
_Loader.add_constructor("tag:yaml.org,2002:str", _Loader.construct_text)
