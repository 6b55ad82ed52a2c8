"""Gives each class its id."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.config import Config, Labels
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.limits import MAX_LABEL_ID
from boxwright.schemas.remedies import setting
from boxwright.schemas.text import quoted, some

_PLAIN_INTEGER = re.compile("0|[1-9][0-9]{0,8}")

LabelMap = dict[str, int]


def number_classes(census: Census, config: Config, published: Mapping[str, int]) -> tuple[LabelMap, str | None]:
    """Returns the label map, and a note if the ids in the output folder make it differ from what one would expect."""
    if config.labels.map is not None:
        labels = dict(config.labels.map)
        moved = _differences(labels, published)
        return labels, moved and f"labels.map changes ids of the dataset that was here: {moved}."
    rename = _every_rename(config)
    clean = _own_ids(census, config) or _integer_ids(census.classes, rename) or _count_from(1, sorted(census.classes))
    if not published:
        return clean, None
    labels = _renamed(published.items(), {old: new for old, new in rename.items() if old not in clean})
    # A class that was joined to another stays, with no boxes. Without it, every later class's index would move.
    labels |= {name: number for name, number in published.items() if number not in labels.values()}
    labels |= _count_from(max(published.values()) + 1, [name for name in clean if name not in labels])
    moved = _differences(labels, clean)
    return _by_id(labels), moved and (
        f"The class ids already in the output folder were kept. A clean build would number them differently: {moved}."
    )


def similar_classes(names: Iterable[str]) -> list[list[str]]:
    """Returns the groups of names that differ only in letter case."""
    groups = defaultdict(list)
    for name in sorted(names):
        groups[name.casefold()].append(name)
    return [group for group in groups.values() if len(group) > 1]


def similarity(group: list[str]) -> Fault:
    problem = f"The classes {' and '.join(map(quoted, group))} differ only in letter case."
    renames = " ".join(setting(f"labels.rename.{name}", group[-1]) for name in group[:-1])
    can_be_a_key = "=" not in group[0] and group[0].isprintable()
    return Fault(Code.LABEL_SIMILAR, problem, f"If they are one class, join them with {renames}" * can_be_a_key)


def _every_rename(config: Config) -> dict[str, str]:
    """Returns each old name with the one that it ends as, through its source's `labels` and the config's."""
    last = config.labels.rename
    own = (pair for source in config.sources if source.labels for pair in source.labels.rename.items())
    return {old: last.get(new, new) for old, new in own} | dict(last)


def _own_ids(census: Census, config: Config) -> LabelMap | None:
    """Returns the sources' own numbering, if they are of one format, all have one, and agree."""
    if len({source.format for source in config.sources}) > 1 or set(census.class_ids) != census.read_sources:
        return None
    own = ((pairs, config.sources[index].labels) for index, pairs in census.class_ids.items())
    pairs = {pair for pairs, labels in own for pair in (_wanted(pairs, labels).items() if labels else pairs)}
    if not len(pairs) == len({name for name, _ in pairs}) == len({number for _, number in pairs}):
        return None
    ids = _from_one(_wanted(pairs, config.labels))
    return ids if census.classes <= ids.keys() and all(0 < n <= MAX_LABEL_ID for n in ids.values()) else None


def _wanted(pairs: Collection[tuple[str, int]], labels: Labels) -> LabelMap:
    return _renamed([pair for pair in pairs if labels.resolve(pair[0]) is not None], labels.rename)


def _renamed(pairs: Iterable[tuple[str, int]], rename: Mapping[str, str]) -> LabelMap:
    """Returns the ids after renaming. A class with a new name keeps its id, and a joined one takes the other's."""
    ids: LabelMap = {}
    for name, number in sorted(pairs, key=lambda pair: (pair[0] in rename, pair[1])):
        ids.setdefault(rename.get(name, name), number)
    return ids


def _integer_ids(classes: Collection[str], rename: Mapping[str, str]) -> LabelMap | None:
    """Returns the classes' own numbers, if every name is a plain integer, or was one before it was renamed."""
    if all(map(_PLAIN_INTEGER.fullmatch, classes)):
        return _from_one({name: int(name) for name in classes})
    written = set(classes) - set(rename.values()) | {old for old, new in rename.items() if new in classes}
    if all(map(_PLAIN_INTEGER.fullmatch, written)):
        ids = _from_one(_renamed([(name, int(name)) for name in written], rename))
        return ids if ids.keys() >= set(classes) else None  # Not so if only one of several sources renames a number.
    return None


def _from_one(ids: LabelMap) -> LabelMap:
    """Adds 1 to every id if one is 0, which trainers take as the background."""
    shift = 0 in ids.values()
    return _by_id({name: number + shift for name, number in ids.items()})


def _count_from(first: int, names: Iterable[str]) -> LabelMap:
    return {name: number for number, name in enumerate(names, first)}


def _by_id(ids: LabelMap) -> LabelMap:
    return dict(sorted(ids.items(), key=lambda pair: pair[1]))


def _differences(labels: LabelMap, other: Mapping[str, int]) -> str | None:
    moved = [f"{quoted(name)} is {n}, not {other[name]}" for name, n in labels.items() if other.get(name, n) != n]
    return some(moved, 3) or None
