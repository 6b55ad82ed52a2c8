"""Runs one build or check from start to end."""

import secrets
from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from boxwright.builder.config.load import ConfigLike, load_config
from boxwright.builder.report import render_report
from boxwright.pipelines import runners
from boxwright.pipelines.output import journal, layout, ownership, publish
from boxwright.pipelines.output.destination import Published, current_manifest, look_at
from boxwright.pipelines.output.publish import Outcome
from boxwright.pipelines.spool import spooling
from boxwright.schemas import storage
from boxwright.schemas.config import Config
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError, RunnerError
from boxwright.schemas.manifest import Manifest, read_manifest
from boxwright.schemas.summary import Summary

if TYPE_CHECKING:
    import apache_beam as beam

REPORT = "report.html"


class Result(NamedTuple):
    summary: Summary
    folder: str  # Where errors/ and the report are.
    manifest: Manifest | None = None  # None for a check, and for a refused build.
    unchanged: bool = False


def build(config: ConfigLike | Config) -> Manifest:
    """Build the dataset that a config file or mapping describes, and return its manifest.

    Raises DataError if the data is refused, ConfigError for a wrong config, and StorageError or RunnerError.
    """
    result = run(config if isinstance(config, Config) else load_config(config))
    if result.manifest is None:
        raise DataError(f"{result.summary.refusal}\nThe findings are in {result.folder}.")
    return result.manifest


def run(config: Config) -> Result:
    """A config with no output format makes it a check."""
    output = config.output.path
    paths = [output, *(path for source in config.sources for path in (source.annotations, source.images))]
    runners.check(config.runner, paths)
    if storage.stat(output):
        raise ConfigError(f"The output path {output} is a file. Give a folder.")
    with journal.locked(output):
        published = look_at(config.output)
        _check_output_folder(config)
        outcome = _stage(config, published, paths)
        if outcome.destination.unchanged:
            publish.tidy(output, manifest := read_manifest(output))
            return _published(outcome, output, manifest, unchanged=True)
        report = render_report(outcome.summary, outcome.survey, _patterns(outcome), config.images.max_pixels)
        if not outcome.destination.findings_only:
            return _published(outcome, output, publish.publish_dataset(outcome, report, output, published))
        prefix = f"{layout.FAILED}/" if config.output.formats else f"{layout.CHECKED}/" * (published.stamp is not None)
        publish.publish_findings(outcome, report, output, prefix)
        return Result(outcome.summary, storage.join(output, prefix).rstrip("/"))


def shard_patterns(formats: Mapping[str, Mapping[str, object]]) -> dict[str, dict[str, str]]:
    """By format and split, below the build's folder."""
    return {
        name: {split: f"{name}/{pattern}".removesuffix("/.").rstrip("/") for split, pattern in patterns.items()}
        for name, details in formats.items()
        if isinstance(patterns := details.get("patterns"), Mapping)
    }


def _check_output_folder(config: Config) -> None:
    """Inputs are never modified, so none may lie in a folder that the build replaces."""
    output = config.output.path
    if not config.output.formats or storage.is_remote(output):
        return
    manifest = current_manifest(output)
    listed = (entry.path for entry in (*manifest.files, *manifest.side_files)) if manifest else ()
    ours = {path.partition("/")[0] for path in (*listed, *ownership.findings_files(output, ""))}
    for source in config.sources:
        for path in (source.annotations, source.images):
            if (storage.below(storage.real(output), storage.real(path)) or "").partition("/")[0] in ours:
                raise ConfigError(f"The input {path} is part of the dataset to be replaced. Choose another output.")


def _stage(config: Config, published: Published, paths: list[str]) -> Outcome:
    path = storage.join(layout.outcomes(config.output.path), secrets.token_hex(8))

    def construct(pipeline: "beam.Pipeline") -> None:
        from boxwright.pipelines import graph  # The runner has imported Beam by now, in the cheapest way.

        graph.construct(pipeline, config, published, path)

    in_this_process = config.runner.name == "direct" and not config.runner.processes
    with spooling() if in_this_process and config.output.formats else nullcontext():
        runners.run(construct, config.runner, paths)
    try:
        outcome = msgspec.msgpack.decode(storage.read(path), type=Outcome)
    except MissingFileError:
        raise RunnerError(
            f"The job ended, but its result is not at {path}. Use an output path that the workers share."
        ) from None
    storage.delete(path)
    return outcome


def _patterns(outcome: Outcome) -> dict[str, dict[str, str]]:
    patterns = shard_patterns({format.name: format.details for format in outcome.formats})
    prefix = outcome.destination.prefix
    return {name: {split: prefix + pattern for split, pattern in its.items()} for name, its in patterns.items()}


def _published(outcome: Outcome, output: str, manifest: Manifest, *, unchanged: bool = False) -> Result:
    return Result(outcome.summary, storage.join(output, manifest.prefix).rstrip("/"), manifest, unchanged)
