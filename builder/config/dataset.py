"""The config that the DATASETs on the command line stand for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from boxwright import storage
from boxwright.annotations import detect
from boxwright.annotations.detect.find import Find
from boxwright.annotations.naming import split_in
from boxwright.builder.config.load import open_config
from boxwright.builder.config.settings import Setting
from boxwright.builder.config.sources import completed


class _Found(NamedTuple):
    dataset: str
    discovery: detect.Discovery
    find: Find


@detect.listing_once()
def open_dataset_config(datasets: Sequence[str], settings: Sequence[Setting]) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns sections that fit the schema: the sources that detection finds, with the settings applied.

    Beside them it returns the DATASET that each source's annotations were found in.
    """
    found: dict[str, _Found] = {}  # By the path of the annotations.
    output = next((storage.absolute(str(each.value)) for each in reversed(settings) if each.key == "output.path"), None)
    splits = [split_in(storage.name(dataset)) for dataset in datasets]
    are_splits = len(set(filter(None, splits))) > 1  # Alone, train.zip is often all that there is, and is to be split.
    for dataset, split in zip(datasets, splits, strict=True):
        formats = [each for each in settings if each.key in ("sources.format", f"sources.{len(found)}.format")]
        asked = [each._replace(key="sources.format") for each in formats]
        (entry,) = open_config({"sources": [{"annotations": dataset}]}, asked)[0]["sources"]
        format = entry.get("format", "").lower() or None
        place = detect.entered(dataset, format)
        discovery = detect.Discovery(place, format, output, split if are_splits else None)
        for find in discovery.finds:
            found.setdefault(find.path, _Found(place, discovery, find))  # One DATASET may lie in another.
    entries = [{"format": each.find.format, "annotations": path} for path, each in found.items()]
    sections, _ = open_config({"sources": entries}, settings)
    sources = completed(sections["sources"], {path: (each.discovery, each.find) for path, each in found.items()})
    return sections | {"sources": list(sources)}, {path: each.dataset for path, each in found.items()}
