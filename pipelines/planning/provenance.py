"""provenance.json: the config, the annotations and the versions that made a dataset."""

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata

from msgspec.structs import replace

from boxwright.pipelines.planning.labels import number_classes
from boxwright.pipelines.planning.resolved_config import resolved_config
from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.config import Config
from boxwright.schemas.manifest import GENERATOR

# Those that decode, draw or write. Beam only moves the rows.
_PACKAGES = (
    "boxwright",
    "h5py",
    "hotcoco",
    "numpy",
    "pillow",
    "pillow-heif",
    "pyarrow",
    "pylance",
    "shapely",
    "simplejpeg",
)


@cache
def installed_versions() -> dict[str, str]:
    versions = {"python": sys.version.split()[0]}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def encode_provenance(census: Census, config: Config, labels: Mapping[str, int]) -> bytes:
    """`labels` is the dataset's label map."""
    if labels != number_classes(census, config, {})[0]:  # An earlier build's ids were kept.
        config = replace(config, labels=replace(config.labels, map=labels))
    resolved = resolved_config(config)
    sources = [
        {
            "name": entry["name"],
            "annotations": entry["annotations"],
            "files": census.annotation_files[index],
            "sha256": f"{census.annotation_digests[index] % 2**256:064x}" if census.annotation_files[index] else None,
        }
        for index, entry in enumerate(resolved["sources"][: len(config.sources)])
    ]
    document = {
        "generator": GENERATOR,
        "config": resolved,
        "versions": installed_versions(),
        "sources": sources,
        "limit": config.limit,
    }
    # A lone surrogate, which UTF-8 lacks, comes out as JSON's own escape.
    return f"{json.dumps(document, indent=2, ensure_ascii=False, default=str)}\n".encode(errors="backslashreplace")
