"""The two shapes that our steps take: one with findings beside its rows, and one that works on threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypedDict

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindows

from boxwright.pipelines.planning.ledger import Ledger
from boxwright.schemas.config import Config, Runner, Validation
from boxwright.schemas.threads import core_count

_FINDINGS, _CENSUS = "findings", "census"


class Stream(TypedDict):
    """What passes between the composite transforms."""

    images: beam.PCollection
    findings: beam.PCollection  # Of `Finding`.
    census: beam.PCollection  # Counts that the later transforms need. Pass them on as they are.


class Accounts:
    """Runs a composite transform's steps, and collects their side outputs."""

    def __init__(self, config: Config, earlier: Stream | None = None) -> None:
        self._validation = config.validation
        self.findings = [earlier["findings"]] if earlier else []
        self.census = [earlier["census"]] if earlier else []

    def step(
        self, label: str, inputs: beam.PCollection, work: Callable[..., Iterable[Any]], *side: Any
    ) -> beam.PCollection:
        """`work(element, ledger, *side)` gives the rows. What it notes in the ledger leaves as tagged outputs."""
        outputs = inputs | label >> beam.ParDo(_Accounted(work, self._validation), *side).with_outputs(
            _FINDINGS, _CENSUS, main="rows"
        )
        self.findings.append(outputs[_FINDINGS])
        self.census.append(outputs[_CENSUS])
        return outputs.rows

    def stream(self, images: beam.PCollection) -> Stream:
        return Stream(
            images=images,
            findings=self.findings | "Findings" >> beam.Flatten(),
            census=self.census | "Census" >> beam.Flatten(),
        )


class _Accounted(beam.DoFn):
    def __init__(self, work: Callable[..., Iterable[Any]], validation: Validation) -> None:
        self._work, self._validation = work, validation

    def process(self, element: Any, *side: Any) -> Iterator[Any]:
        ledger = Ledger(self._validation)
        yield from self._work(element, ledger, *side)
        for finding in ledger.findings:
            yield TaggedOutput(_FINDINGS, finding)
        yield TaggedOutput(_CENSUS, ledger.close())


class OnThreads(beam.DoFn):
    """Maps elements on a thread for each core, for work that waits on storage or runs in C. Order is not kept."""

    def __init__(self, work: Callable[..., Any], runner: Runner, *, at_least: int = 1) -> None:
        self._work, self._runner, self._at_least = work, runner, at_least

    def start_bundle(self) -> None:
        cores = 1 if self._runner.processes else self._runner.workers or core_count()
        self._threads = max(cores, self._at_least)
        self._pool = ThreadPoolExecutor(self._threads)
        self._pending: set[Future[Any]] = set()

    def process(self, element: Any, *side: Any) -> Iterator[Any]:
        self._pending.add(self._pool.submit(self._work, element, *side))
        yield from self._results(leaving=2 * self._threads)  # Some wait, so that no thread idles while we emit.

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._results(leaving=0))
        self._pool.shutdown()

    def _results(self, leaving: int) -> Iterator[Any]:
        try:
            while len(self._pending) > leaving:
                done, self._pending = wait(self._pending, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        except BaseException as error:
            # No thread may go on writing after a failure is reported. Ctrl-C does not wait: the process ends.
            self._pool.shutdown(wait=isinstance(error, Exception), cancel_futures=True)
            raise
