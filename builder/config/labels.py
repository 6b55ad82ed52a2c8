"""The `labels` section."""

from collections.abc import Iterable, Mapping
from typing import Any

from boxwright.annotations.values import label_of
from boxwright.builder.config.document import input_path, read_text
from boxwright.records.label_map import parse_label_map
from boxwright.schemas.config import Labels
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.limits import MAX_LABEL_ID
from boxwright.schemas.text import quoted


def load_labels(section: Mapping[str, Any], base: str | None, key: str = "labels") -> Labels:
    if "keep" in section and section.get("ignore"):
        raise ConfigError(
            f"{key}.keep and {key}.ignore are both given. "
            f"Drop one, with --set {key}.keep=null or --set {key}.ignore=null"
        )
    return Labels(
        map=_checked(_pairs(section["map"], base)) if "map" in section else None,
        rename={label_of(old): label_of(new) for old, new in section.get("rename", {}).items()},
        ignore=frozenset(map(label_of, section.get("ignore", ()))),
        keep=frozenset(map(label_of, section["keep"])) if "keep" in section else None,
    )


def _pairs(given: Mapping[str, int] | list[str] | str, base: str | None) -> Iterable[tuple[str, int]]:
    if isinstance(given, Mapping):
        return given.items()
    if isinstance(given, str):
        path = input_path(given, base)
        try:
            text = read_text(path)
            if path.lower().endswith((".pbtxt", ".prototxt")) or "".join(text.split()).startswith("item{"):
                return parse_label_map(text).items()
        except (ConfigError, ValueError) as error:
            raise ConfigError(f"labels.map: {path}: {error}") from None
        given = [line for line in text.splitlines() if line.strip()]
    return ((name, number) for number, name in enumerate(given, 1))


def _checked(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    ids: dict[str, int] = {}
    names: dict[int, str] = {}
    for written, number in pairs:
        name = label_of(written)
        if not name or name in ids:
            raise ConfigError(f"labels.map: the name {quoted(name)} is {'given twice' if name else 'empty'}. Fix it.")
        if not 1 <= number <= MAX_LABEL_ID:
            raise ConfigError(
                f"labels.map: {quoted(name)} has the id {number}. Give it one from 1 to {MAX_LABEL_ID}: "
                "trainers take 0 as the background."
            )
        if number in names:
            raise ConfigError(
                f"labels.map: {quoted(names[number])} and {quoted(name)} share the id {number}. "
                "Give each its own, or join them with labels.rename."
            )
        ids[name], names[number] = number, name
    if not ids:
        raise ConfigError("labels.map names no class. List the classes, or leave the key out.")
    return {name: number for number, name in sorted(names.items())}
