"""The parts that all stages are built from.

Beam spends milliseconds on each DoFn before any data flows, and microseconds on each element. So a step does
all its routing and batching itself, in one DoFn, and the work inside is a plain generator.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypedDict

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.typehints.decorators import IOTypeHints

from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.transforms.shuffle import BATCH_TYPE, Outbox, bucket_count, gather
from boxwright.schemas.config import Config, Validation

MAIN, CENSUS = "main", "census"
_FINDINGS, _SHUFFLED = "findings", "shuffled"


class Stream(TypedDict):
    """What passes between the composite transforms."""

    images: beam.PCollection
    findings: beam.PCollection  # Of `Finding`.
    census: beam.PCollection  # Counts that the later transforms need. Pass them on as they are.


class Composite(beam.PTransform):
    """A transform that takes or gives a dictionary of PCollections, such as a `Stream`."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config

    def default_type_hints(self) -> Any:
        """Returns none. Beam would read them from `expand`, and log a warning each time that it meets a dictionary."""
        return IOTypeHints.empty()


class Send(NamedTuple):
    """A row on its way to a shuffle."""

    route: str
    number: int
    row: object


class Steps:
    """Lays out a composite transform's steps, and collects their side outputs."""

    def __init__(self, config: Config, earlier: Stream | None = None) -> None:
        self._validation, self._output = config.validation, config.output.path
        self.buckets = bucket_count(config.runner)
        self.findings = [earlier["findings"]] if earlier else []
        self.census = [earlier["census"]] if earlier else []

    def run(
        self, label: str, inputs: beam.PCollection, work: Callable[..., Any], *side: Any, routes: Sequence[str] = ()
    ) -> dict[str, beam.PCollection]:
        """Adds a step that calls `work(element, collector, *side)`, and returns its outputs by route.

        `work` yields plain rows, which go to `MAIN`, and `Send`s. What it gives the collector joins the findings
        and the census.
        """
        outputs = self._add(label, inputs, work, side, routes)
        self.findings.append(outputs[_FINDINGS])
        self.census.append(outputs[CENSUS])
        return outputs

    def scatter(self, label: str, inputs: beam.PCollection, pairs: Callable[..., Any], *side: Any) -> beam.PCollection:
        """Adds a step in which `pairs(element, *side)` yields (number, row). Returns the batches, for `gather`."""
        return self._add(label, inputs, partial(_sending, pairs), side, [_SHUFFLED])[_SHUFFLED]

    def shuffle(self, label: str, inputs: beam.PCollection, pairs: Callable[..., Any], *side: Any) -> beam.PCollection:
        return gather(f"{label}/Group", self.scatter(label, inputs, pairs, *side))

    def stream(self, images: beam.PCollection) -> Stream:
        return Stream(
            images=images,
            findings=self.findings | "Findings" >> beam.Flatten(),
            census=self.census | "Census" >> beam.Flatten(),
        )

    def _add(
        self, label: str, inputs: beam.PCollection, work: Callable[..., Any], side: Sequence[Any], routes: Sequence[str]
    ) -> dict[str, beam.PCollection]:
        tags, step = (*routes, _FINDINGS, CENSUS), _Step(work, self._validation, self._output)
        outputs = inputs | label >> beam.ParDo(step, *side).with_outputs(*tags, main=MAIN)
        for route in routes:
            outputs[route].element_type = BATCH_TYPE
        return {tag: outputs[tag] for tag in (MAIN, *tags)}


def _sending(
    pairs: Callable[..., Iterable[tuple[int, object]]], element: Any, _: FindingCollector, *side: Any
) -> list[Send]:
    return [Send(_SHUFFLED, number, row) for number, row in pairs(element, *side)]


class _Step(beam.DoFn):
    def __init__(self, work: Callable[..., Any], validation: Validation, output: str) -> None:
        self._work, self._validation, self._output = work, validation, output

    def start_bundle(self) -> None:
        self._outbox, self._collector = Outbox(self._output), FindingCollector(self._validation)

    def process(self, element: Any, *side: Any) -> Iterator[Any]:
        for result in self._work(element, self._collector, *side) or ():
            if not isinstance(result, Send):
                yield result
            elif self._outbox.add(*result):
                yield from (TaggedOutput(*batch) for batch in self._outbox.flush())
                yield from (TaggedOutput(_FINDINGS, finding) for finding in self._collector.drain())
        for finding in self._collector.drain():
            yield TaggedOutput(_FINDINGS, finding)

    def finish_bundle(self) -> Iterator[Any]:
        for tag, value in (*self._outbox.flush(), (CENSUS, self._collector.close())):
            yield TaggedOutput(tag, GlobalWindows.windowed_value(value))
