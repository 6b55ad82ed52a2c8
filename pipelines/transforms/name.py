"""The stage that names the exported images, if a format keeps the original names."""

from collections.abc import Iterator, Sequence
from functools import partial

import apache_beam as beam
from msgspec.structs import replace

from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.transforms.shuffle import Group, as_lists, rows_of, spread
from boxwright.pipelines.transforms.steps import MAIN, Steps
from boxwright.records.file_names import clash_group, keeps_names, settle_names
from boxwright.schemas.config import Output
from boxwright.schemas.objects import CheckedImage


def name_images(images: beam.PCollection, steps: Steps, output: Output) -> beam.PCollection:
    """Takes lists of images, and returns lists of the same images, each with its `export_name`."""
    if not any(keeps_names(output.options.get(format, {})) for format in output.formats):
        return images
    groups = steps.shuffle("ByExportName", images, partial(_by_name, buckets=steps.buckets))
    return as_lists(steps.run("Name", groups, _name)[MAIN])


def _by_name(images: Sequence[CheckedImage], buckets: int) -> Iterator[tuple[int, CheckedImage]]:
    return ((spread(clash_group(image), buckets), image) for image in images)


def _name(group: Group, collector: FindingCollector) -> Iterator[list[CheckedImage]]:
    named = list(settle_names(rows_of(group, CheckedImage)))
    collector.census.clashing_names += sum(clashes for _, _, clashes in named)
    yield [replace(image, export_name=name) for image, name, _ in named]
