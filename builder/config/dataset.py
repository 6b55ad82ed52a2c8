"""The config that a DATASET on the command line stands for."""

from collections.abc import Sequence
from typing import Any

from boxwright.annotations import detect
from boxwright.builder.config.load import open_config
from boxwright.builder.config.settings import Setting
from boxwright.builder.config.sources import completed


@detect.listing_once()
def open_dataset_config(dataset: str, settings: Sequence[Setting]) -> dict[str, Any]:
    """Returns sections that fit the schema: the sources that detection finds, with the settings applied."""
    formats = [each for each in settings if each.key in ("sources.format", "sources.0.format")]
    (entry,) = open_config({"sources": [{"annotations": dataset}]}, formats)[0]["sources"]
    discovery = detect.Discovery(dataset, entry.get("format", "").lower() or None)
    entries = [{"format": find.format, "annotations": find.path} for find in discovery.finds]
    sections, _ = open_config({"sources": entries}, settings)
    return sections | {"sources": list(completed(sections["sources"], discovery))}
