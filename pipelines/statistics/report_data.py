"""Statistics and samples for the report.

However the images are batched, and in whatever order the batches are merged, the result is the same. Its size depends
on the classes and the splits, never on the number of images.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec import Struct

from boxwright.pipelines.statistics.measures import Measures, measure, merge_measures
from boxwright.pipelines.statistics.sampling import (
    Sample,
    as_sample,
    pick_examples,
    pick_listed,
    pick_samples,
    with_bounded_shapes,
)
from boxwright.schemas.findings import Finding
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.summary import Case


class ReportData(Struct, frozen=True):
    measures: Measures = Measures()
    samples: tuple[Sample, ...] = ()
    examples: tuple[Case, ...] = ()
    listed: tuple[Finding, ...] = ()  # Many more findings than the examples, with no pictures.


def describe_images(images: Sequence[CheckedImage]) -> ReportData:
    """Counts and samples a batch of the images that will be written. They must have their splits already."""
    samples = pick_samples(map(as_sample, images))
    return ReportData(measure(images), tuple(map(with_bounded_shapes, samples)))


def describe_findings(cases: Sequence[Case]) -> ReportData:
    return ReportData(examples=pick_examples(cases), listed=pick_listed(case.finding for case in cases))


def merge_report_data(report_parts: Iterable[ReportData]) -> ReportData:
    parts = list(report_parts)
    return ReportData(
        merge_measures([part.measures for part in parts]),
        pick_samples(chain.from_iterable(part.samples for part in parts)),
        pick_examples(chain.from_iterable(part.examples for part in parts)),
        pick_listed(chain.from_iterable(part.listed for part in parts)),
    )
