"""Statistics and samples for the report.

Surveys of any batches merge, in any order, into the same survey. Its size depends on the classes and the splits,
never on the number of images.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec import Struct

from boxwright.pipelines.survey.measures import Measures, measure, merge_measures
from boxwright.pipelines.survey.sampling import Example, Sample, as_example, as_sample, pick_examples, pick_samples
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.summary import Case

__all__ = ["Survey", "merge_surveys", "survey_cases", "survey_images"]


class Survey(Struct, frozen=True):
    measures: Measures = Measures()
    samples: tuple[Sample, ...] = ()
    examples: tuple[Example, ...] = ()


def survey_images(images: Sequence[CheckedImage]) -> Survey:
    """Survey images that will be written. Their splits are assigned."""
    return Survey(measure(images), pick_samples(map(as_sample, images)))


def survey_cases(cases: Sequence[Case]) -> Survey:
    return Survey(examples=pick_examples(map(as_example, cases)))


def merge_surveys(surveys: Iterable[Survey]) -> Survey:
    parts = list(surveys)
    return Survey(
        merge_measures([part.measures for part in parts]),
        pick_samples(chain.from_iterable(part.samples for part in parts)),
        pick_examples(chain.from_iterable(part.examples for part in parts)),
    )
