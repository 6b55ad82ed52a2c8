"""The globs that find a dataset's shards."""

from collections.abc import Mapping


def patterns_by_format(formats: Mapping[str, Mapping[str, object]], prefix: str = "") -> dict[str, dict[str, str]]:
    """Returns the pattern of the shards of each format and split, below the build's folder or with its `prefix`."""
    return {
        name: {split: f"{prefix}{name}/{glob}".removesuffix("/.").rstrip("/") for split, glob in patterns.items()}
        for name, details in formats.items()
        if isinstance(patterns := details.get("patterns"), Mapping)
    }
