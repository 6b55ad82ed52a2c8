"""Writes a config as commented YAML, for people to edit."""

import posixpath
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from boxwright import storage
from boxwright.annotations.registry import PARSERS
from boxwright.builder.config.load import interpret
from boxwright.builder.config.select import list_file
from boxwright.builder.config.shape_survey import ShapeSurvey, survey_shapes
from boxwright.builder.config.sources import is_path_option
from boxwright.schemas.remedies import as_yaml
from boxwright.schemas.shapes import SHAPE_KINDS
from boxwright.schemas.text import counted

# Shown as comments, where the config does not set them.
_EXAMPLES = {
    "output": {
        "formats": "[tfrecord, lance]",
        "records_per_shard": "1000  # By default, shards of about 128 MB.",
    },
    "labels": {"rename": "{Dog: dog}", "ignore": "[DontCare]  # Boxes to leave out on purpose."},
    "splits": {"ratios": "{train: 0.8, val: 0.2}  # For images with no declared split. By default, all are train."},
    "validation": {"policy": "{box-inverted: swap}  # What to do about a finding, by its code."},
}
_REMARKS = {
    "split_by_folder": "  # Images below a folder such as val/ go to that split.",
    "keep_similar_together": "  # Near-copies of a picture share a split.",
    "stable": "  # A rebuild keeps each image's id, split and shard.",
}


def config_text(sections: Mapping[str, Any], folder: str) -> str:
    """Returns the text of a config file in `folder`. The sections' own paths start at the working folder."""
    given = {**sections, "output": {"path": storage.join(folder, "out"), "stable": True} | sections.get("output", {})}
    given["splits"] = {"keep_similar_together": True} | given.get("splits", {})
    config = interpret(given, None)  # A mistake must show now, not in the first build.
    lines = ["# A boxwright config. Relative paths start at this file.", "sources:"]
    for entry in given.pop("sources"):
        first, *rest = _source_lines(entry, folder)
        lines += [f"  - {first}", *(f"    {line}" for line in rest)]
    chosen = config.objects.include if "include" in given.pop("objects", {}) else None
    lines += _objects_lines(survey_shapes(config.sources), chosen)
    for name in {**_EXAMPLES, **given}:
        section = _with_paths_from(folder, given.get(name, {}), {"path", "map"})
        if name == "select":
            section = {key: _with_lists_from(folder, key, value) for key, value in section.items()}
        comment = "" if section else "# "
        lines += ["", f"{comment}{name}:", *(f"  {_line(key, value)}" for key, value in section.items())]
        examples = (f"{key}: {text}" for key, text in _EXAMPLES.get(name, {}).items() if key not in section)
        lines += (f"  # {example}" if section else f"#   {example}" for example in examples)
    return "\n".join(lines) + "\n"


def _objects_lines(survey: ShapeSurvey, chosen: Collection[str] | None) -> list[str]:
    """Includes the chosen kinds of shape, or else those that every object has. Others that were seen are comments."""
    if chosen is None:
        chosen = [kind for kind, count in survey.counts.items() if count == survey.objects > 0]
    objects = counted(survey.objects, "object") + (" in a sample" if survey.is_sample else "")
    entries = {
        kind: f"- {kind}  # Found on {survey.counts[kind]:,} of {objects}."
        for kind in SHAPE_KINDS
        if kind in chosen or kind in survey.counts
    }
    heading = ["objects:", "  include:  # What to keep beside the boxes."]
    if chosen:
        return ["", *heading, *(f"    {'' if kind in chosen else '# '}{entry}" for kind, entry in entries.items())]
    lines = [*heading, *(f"    {entry}" for entry in entries.values())]
    return ["", *(f"# {line}" for line in lines)] if entries else []


def _source_lines(entry: Mapping[str, Any], folder: str) -> Iterator[str]:
    entry = _with_paths_from(folder, entry, {"annotations", "images"})
    options, schemas = entry.pop("options", {}), PARSERS[entry["format"].lower()].options if "format" in entry else {}
    for key in sorted(entry, key=lambda key: key not in ("format", "annotations", "images")):
        yield _line(key, entry[key])
    if options:
        paths = {name for name, schema in schemas.items() if is_path_option(schema)}
        yield f"options: {as_yaml(_with_paths_from(folder, options, paths))}"
    elif schemas:
        yield f"# options: {{}}  # Any of: {', '.join(schemas)}."


def _line(key: str, value: object) -> str:
    return f"{key}: {as_yaml(value)}{_REMARKS.get(key, '')}"


def _with_paths_from(folder: str, mapping: Mapping[str, Any], paths: set[str]) -> dict[str, Any]:
    return {
        key: _from_folder(storage.absolute(value), folder) if key in paths and isinstance(value, str) else value
        for key, value in mapping.items()
    }


def _with_lists_from(folder: str, key: str, value: Any) -> Any:
    if key not in ("include", "exclude"):
        return value
    return [_from_folder(path, folder) if (path := list_file(entry, None)) else entry for entry in value]


def _from_folder(path: str, folder: str) -> str:
    """Returns a relative path where the two could be moved together."""
    path = storage.as_typed(path)
    if path == storage.join(folder, storage.name(path)) and not storage.name(path).startswith("~"):
        return storage.name(path)
    shared = "/".join(posixpath.commonprefix([path.split("/"), folder.split("/")]))
    if not storage.local_path(path) or storage.parent(shared) == shared:
        return path
    relative = posixpath.relpath(f"/{path}", f"/{folder}")
    return f"./{relative}" if relative.startswith("~") else relative
