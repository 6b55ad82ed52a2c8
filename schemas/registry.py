"""Finds parsers and record formats by name: our own, and those that other packages add through entry points."""

import importlib
import importlib.util
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

from boxwright.schemas.errors import ConfigError
from boxwright.schemas.text import quoted, suggestion

T = TypeVar("T")


class Registry(Generic[T]):
    """Maps names to classes, importing each only when it is asked for."""

    def __init__(self, kind: str, group: str, built_in: Mapping[str, str], replaceable: Mapping[str, str] = {}) -> None:
        """`replaceable` are built in too. They came after the first release, so a plug-in may have the name."""
        self.kind, self.group, self._replaceable = kind, group, replaceable
        self.built_in = {**built_in, **replaceable}

    @cached_property
    def _plug_ins(self) -> dict[str, str]:
        from importlib.metadata import entry_points  # Slow, and built-in names do not need it.

        return dict(sorted((point.name, point.value) for point in entry_points(group=self.group)))

    def names(self) -> list[str]:
        return list({**self.built_in, **self._plug_ins})

    def __getitem__(self, name: str) -> type[T]:
        is_reserved = name in self.built_in and name not in self._replaceable
        target = self.built_in[name] if is_reserved else self._plug_ins.get(name) or self.built_in.get(name)
        if target is None:
            raise ConfigError(f"There is no {self.kind} {quoted(name)}. {suggestion(name, self.names())}")
        try:
            found: type[T] = _load(target)
        except (ImportError, AttributeError) as error:
            raise ConfigError(f"The {self.kind} '{name}' cannot be loaded: {error}. Reinstall its package.") from error
        return found


@cache
def _load(target: str) -> Any:
    module, _, attribute = target.partition(":")
    return getattr(importlib.import_module(module), attribute)


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Raises ConfigError, naming the extra to install, if `module` is absent. The module itself is not imported."""
    try:
        present = importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        present = False
    if not present:
        raise ConfigError(f"{purpose} needs the '{extra}' extra. In boxwright's folder, run: pip install '.[{extra}]'")
