"""Counts the classes by origin: a DATASET on the command line, or an entry of `sources`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from boxwright import storage
from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.config import Config, Source
from boxwright.schemas.remedies import setting
from boxwright.schemas.text import quoted, some


def classes_by_origin(census: Census, sources: Sequence[Source]) -> dict[str, dict[str, int]]:
    """Returns the boxes that passed the checks, or nothing if all have one origin."""
    names = _origin_names(sources)
    table: dict[str, Counter[str]] = defaultdict(Counter)
    for (index, label), boxes in sorted(census.source_classes.items()):
        table[names[index] if index < len(names) else str(index)][label] += boxes
    return {name: dict(counts) for name, counts in table.items()} if len(table) > 1 else {}


def merged_class_notes(census: Census, config: Config) -> Iterator[str]:
    """Tells of the classes that several origins have, unless those are only the splits of one dataset."""
    sources, users = config.sources, defaultdict(list)
    for index, label in sorted(pair for pair in census.source_classes if pair[0] < len(sources)):
        users[label].append(index)
    shared = {label: indexes for label, indexes in sorted(users.items()) if _are_merged(indexes, sources)}
    if shared:
        listed = some([*map(quoted, shared)])
        remedy = next(filter(None, (_remedy(label, indexes, config) for label, indexes in shared.items())), "")
        yield f"Classes of one name are one class, so these are merged from several sources: {listed}.{remedy}"


def _remedy(label: str, indexes: Sequence[int], config: Config) -> str | None:
    """Offers to rename the class in its last origin, unless `labels` would hide the old name or refuse a new one."""
    names = _origin_names(config.sources)
    origin = names[indexes[-1]]
    sources = [config.sources[index] for index in indexes if names[index] == origin]
    sections = [config.labels, *(source.labels for source in sources if source.labels)]
    if any(each.map or each.keep or label in each.rename.values() for each in sections):
        return None
    if "=" in label or not label.isprintable():
        return None
    new_name = f"{re.split('[/.]', origin.lstrip('/.'))[0]}-{label}"
    renames = " ".join(dict.fromkeys(setting(f"{source.key}.labels.rename.{label}", new_name) for source in sources))
    return f" If {quoted(label)} is another thing in {quoted(origin)}, use {renames}"


def _are_merged(indexes: Sequence[int], sources: Sequence[Source]) -> bool:
    splits = {sources[index].found_in: sources[index].split for index in indexes}
    return len(splits) > 1 and (None in splits.values() or len(set(splits.values())) < len(splits))


def _origin_names(sources: Sequence[Source]) -> list[str]:
    """Returns, for each source, as much of the end of its origin's path as tells it from the others."""
    paths = {source.found_in: storage.as_typed(source.found_in).split("/") for source in sources}

    def name(parts: list[str]) -> str:
        others = [other for other in paths.values() if other != parts]
        length = next((n for n in range(1, len(parts)) if all(other[-n:] != parts[-n:] for other in others)), 0)
        return "/".join(parts[-length:])

    names = {path: name(parts) for path, parts in paths.items()}
    return [names[source.found_in] for source in sources]
