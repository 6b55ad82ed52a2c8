"""Loads a config, and refuses every mistake that can be seen before the data is read."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from boxwright import storage
from boxwright.builder.config.conform import config_schema, conform, conform_options, resolved
from boxwright.builder.config.document import input_path, read_document
from boxwright.builder.config.labels import load_labels
from boxwright.builder.config.select import load_select
from boxwright.builder.config.settings import Setting, with_settings
from boxwright.builder.config.sources import load_sources
from boxwright.pipelines.runners import canonical_name
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Config, Images, Objects, Output, Runner, Splits, Tiles, Validation
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.findings import RULES, Action, Code
from boxwright.schemas.limits import MIN_TILE_STRIDE
from boxwright.schemas.manifest import GENERATOR
from boxwright.schemas.remedies import setting
from boxwright.schemas.shapes import SHAPE_KINDS, ShapeKind
from boxwright.schemas.splits import fold_names, split_name, split_order
from boxwright.schemas.text import quoted, suggestion

ConfigLike = str | os.PathLike[str] | Mapping[str, Any]

_RATIO_TOLERANCE = 0.011  # Lets three thirds be written as 0.33.


def load_config(config: ConfigLike) -> Config:
    """Checks a config file or mapping. Relative paths start at the file, or for a mapping at the working folder."""
    return interpret(*open_config(config))


def open_config(config: ConfigLike, settings: Sequence[Setting] = ()) -> tuple[dict[str, Any], str | None]:
    """Returns the sections, which fit the schema, and the folder at which their relative paths start."""
    if isinstance(config, Mapping):
        return conform(with_settings(config, settings), config_schema()), None
    path = input_path(os.fspath(config), None)
    document = read_document(path) or {}
    if isinstance(document, Mapping) and document.get("generator") == GENERATOR:  # It may be a provenance.json.
        document = document.get("config", document)
    document = with_settings(document, settings)
    try:
        return conform(document, config_schema()), storage.parent(path)
    except ConfigError as error:
        raise ConfigError(f"In {path}{', or on the command line' * bool(settings)}:\n{error}") from None


def load_runner(settings: Sequence[Setting]) -> Runner:
    """Returns the runner for a command that has no other section."""
    schema = {**config_schema(), "required": [], "properties": {"runner": config_schema()["properties"]["runner"]}}
    return _runner(conform(with_settings({}, settings), schema).get("runner", {}))


def interpret(sections: Mapping[str, Any], base: str | None) -> Config:
    include = tuple(kind for kind in SHAPE_KINDS if kind in sections.get("objects", {}).get("include", ()))
    output = _output(sections.get("output", {}), base, include)
    return Config(
        output=output,
        labels=load_labels(sections.get("labels", {}), base),
        splits=_splits(sections.get("splits", {})),
        images=_images(sections.get("images", {})),
        validation=_validation(sections),
        runner=_runner(sections.get("runner", {})),
        objects=Objects(include),
        select=load_select(sections.get("select", {}), base),
        tiles=_tiles(sections["tiles"]) if "tiles" in sections else None,
        limit=sections.get("limit"),
        sources=tuple(
            replace(source, include=include) for source in load_sources(sections["sources"], base, output.path)
        ),
    )


def _splits(section: Mapping[str, Any]) -> Splits:
    ratios: dict[str, float] = {}
    for written, ratio in section.get("ratios", {}).items():
        try:
            name = split_name(written)
        except ValueError as error:
            raise ConfigError(f"splits.ratios: {error} Choose another.") from None
        if name is None or name in ratios:
            raise ConfigError(f"splits.ratios: {quoted(written)} does not name a split of its own. Choose another.")
        ratios[name] = ratio
    total = sum(ratios.values())
    if ratios and not abs(total - 1) < _RATIO_TOLERANCE:
        raise ConfigError(f"splits.ratios add up to {total:g}. Make them add up to 1.")
    try:
        re.compile(section.get("group_by", ""))
    except re.error as error:
        raise ConfigError(f"splits.group_by: {quoted(error.pattern)} is no regular expression: {error}.") from None
    ordered = {name: ratios[name] / total for name in sorted(ratios, key=split_order) if ratios[name]}
    if not (folds := section.get("folds")):
        return Splits(**{**section, "ratios": ordered, "given_ratios": ratios})
    if ratios:
        raise ConfigError(
            "splits.folds and splits.ratios are both given. "
            "Drop one, with --set splits.ratios=null or --set splits.folds=null"
        )
    return Splits(**{"method": "stratified", **section, "ratios": dict.fromkeys(fold_names(folds), 1 / folds)})


def _images(section: Mapping[str, Any]) -> Images:
    images = Images(**section)
    match section.get("range", "auto"):
        case str(word) if word.lower() == "auto":
            return replace(images, range=None)
        case [low, high] if low < high:
            return replace(images, range=(float(low), float(high)))
    raise ConfigError(
        f"images.range cannot be {quoted(section['range'])}. Give auto, or a low value and a higher one: "
        + setting("images.range", [0, 4095])
    )


def _tiles(section: Mapping[str, Any]) -> Tiles:
    tiles = Tiles(**section)
    if tiles.stride < MIN_TILE_STRIDE:
        raise ConfigError(
            f"With tiles.size {tiles.size} and tiles.overlap {tiles.overlap:g}, a tile would start every "
            f"{tiles.stride} pixels, which gives far too many. Make them larger, or use {setting('tiles.overlap', 0.2)}"
        )
    return tiles


def _validation(sections: Mapping[str, Any]) -> Validation:
    section, policy = sections.get("validation", {}), {}
    for code, action in section.get("policy", {}).items():
        if code not in RULES:
            raise ConfigError(f"validation.policy: {quoted(code)} is not a finding code. {suggestion(code, Code)}")
        if action.lower() not in (allowed := RULES[code].allowed):
            raise ConfigError(
                f"validation.policy.{code} cannot be {quoted(action)}. Choose from: {', '.join(allowed)}."
            )
        policy[Code(code)] = Action(action.lower())
    has_policy = policy.get(Code.SPLIT_LEAK_SIMILAR, Action.NOTE) is not Action.NOTE
    if has_policy and section.get("similar") is False:
        raise ConfigError(
            f"validation.similar is off, so the policy for {Code.SPLIT_LEAK_SIMILAR} would never apply. "
            f"Use {setting('validation.similar', True)} or --set validation.policy.{Code.SPLIT_LEAK_SIMILAR}=null"
        )
    # The search decodes every image, so with `decode: header` some setting must ask for it.
    asked = (
        has_policy
        or sections.get("splits", {}).get("keep_similar_together")
        or sections.get("select", {}).get("drop_similar")
    )
    return Validation(**{"similar": section.get("decode") != "header" or bool(asked), **section, "policy": policy})


def _output(section: Mapping[str, Any], base: str | None, include: tuple[ShapeKind, ...]) -> Output:
    if "path" not in section:
        raise ConfigError("output.path is missing. Give the output folder with -o, or with --set output.path=out")
    if "records_per_shard" in section and "num_shards" in section:
        raise ConfigError(
            "output.records_per_shard and output.num_shards are both given. "
            "Drop one, with --set output.records_per_shard=null or --set output.num_shards=null"
        )
    if section.get("rebalance") and not section.get("stable"):
        raise ConfigError("output.rebalance evens out a stable dataset. To keep its ids, add --set output.stable=true")
    formats = tuple(dict.fromkeys(name.lower() for name in section.get("formats", ["tfrecord"])))
    given, options = section.get("options", {}), {}
    for name in dict.fromkeys((*formats, *given)):
        try:
            schema = FORMATS[name].options_schema
        except ConfigError as error:
            raise ConfigError(f"output.{'formats' if name in formats else 'options'}: {error}") from None
        options[name] = resolved(conform_options(given.get(name, {}), schema, f"output.options.{name}"))
    for name in formats:
        FORMATS[name].check_installed()
        FORMATS[name].check_options(options[name], include)
    path = storage.absolute(section["path"], base)
    if archive := storage.archive_of(storage.through_archives(path)):
        raise ConfigError(f"The output {path} lies in the archive {archive}, which is only read. Give another with -o.")
    return Output(**{**section, "path": path, "formats": formats, "options": options})


def _runner(section: Mapping[str, Any]) -> Runner:
    return Runner(
        name=canonical_name(section.get("name", "direct")),
        options=resolved(section.get("options", {})),
        workers=section.get("workers"),
        processes=section.get("processes", False),
        plugins=tuple(section.get("plugins", ())),
    )
