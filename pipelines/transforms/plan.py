"""From checked images to the plan of the dataset: splits, copies, labels, shards and the error budget."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, TypedDict

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.pvalue import TaggedOutput
from msgspec.structs import asdict

from boxwright.pipelines.checks.copies import check_copies
from boxwright.pipelines.planning.census import Census, census_of_findings, merge_censuses
from boxwright.pipelines.planning.hashing import prefix
from boxwright.pipelines.planning.labels import similar_classes, similarity
from boxwright.pipelines.planning.ledger import Ledger
from boxwright.pipelines.planning.plan import make_plan
from boxwright.pipelines.planning.sharding import count_images, order_hash
from boxwright.pipelines.planning.splitting import split_by_hash
from boxwright.pipelines.survey import merge_surveys
from boxwright.pipelines.transforms.shuffle import Gather, Group, Scatter, Shuffle, bucket_count, spread
from boxwright.pipelines.transforms.split import Stratify
from boxwright.pipelines.transforms.steps import Accounts, Stream
from boxwright.schemas.config import Config
from boxwright.schemas.objects import CheckedImage

_LARGEST_OWN_ID = 1 << 24  # Some trainers parse source_id as a float32.
_FINDINGS_A_BATCH = 2000


class Planned(TypedDict):
    images: beam.PCollection  # `Group`s of `CheckedImage`, by the prefix of their order hash.
    findings: beam.PCollection
    plan: beam.PCollection  # The one `Plan`.
    survey: beam.PCollection  # The one `Survey`.


class PlanDataset(beam.PTransform):
    def __init__(self, config: Config, published_labels: Mapping[str, int]) -> None:
        super().__init__()
        self._config, self._published_labels = config, published_labels

    def expand(self, stream: Stream) -> Planned:
        config, buckets = self._config, bucket_count(self._config.runner)
        accounts = Accounts(config, stream)
        images = accounts.step(
            "Copies", self._by_content(stream["images"], accounts), partial(_copies, config=config, buckets=buckets)
        )
        ids = images | "Ids" >> beam.FlatMap(_own_id) | "ById" >> Shuffle(lambda number: number % buckets)
        accounts.census.append(ids | "RepeatedIds" >> beam.FlatMap(_repeated_ids))
        counted = accounts.stream(images)
        tallies = (
            counted["findings"]
            | beam.BatchElements(_FINDINGS_A_BATCH, _FINDINGS_A_BATCH)
            | "Tally" >> beam.Map(census_of_findings).with_input_types(Any)
        )
        decided = (
            (counted["census"], tallies)
            | "AllCounts" >> beam.Flatten()
            | beam.CombineGlobally(merge_censuses)
            | "Decide"
            >> beam.FlatMap(_decide, config, self._published_labels, buckets).with_outputs(
                "findings", "survey", main="plan"
            )
        )
        return Planned(
            images=images | "ByOrder" >> Shuffle(lambda image: prefix(order_hash(image, config.splits.seed), buckets)),
            findings=(counted["findings"], decided.findings) | "AllFindings" >> beam.Flatten(),
            plan=decided.plan,
            survey=decided.survey,
        )

    def _by_content(self, images: beam.PCollection, accounts: Accounts) -> beam.PCollection:
        """Groups that hold all copies of their images. Where one is stratified, it has its split."""
        splits, buckets = self._config.splits, bucket_count(self._config.runner)

        def scatter() -> Scatter:
            return Scatter(lambda image: spread(image.sha256, buckets))

        if splits.method != "stratified" or not splits.ratios:
            return images | "ScatterContent" >> scatter() | "ByContent" >> Gather()
        declared, undeclared = images | beam.Partition(lambda image, _: int(image.split is None), 2)
        count = undeclared | beam.combiners.Count.Globally()
        accounts.census.append(count | "Undeclared" >> beam.Map(lambda images: Census(undeclared=images)))
        return (
            declared | "ScatterDeclared" >> scatter(),
            undeclared | Stratify(splits, buckets) | "ScatterStratified" >> scatter(),
        ) | "ByContent" >> Gather()


def _copies(group: Group, ledger: Ledger, config: Config, buckets: int) -> list[CheckedImage]:
    images: list[CheckedImage] = group.rows(CheckedImage)
    ledger.census.undeclared += sum(image.split is None for image in images)
    kept = list(
        check_copies((image if image.split else split_by_hash(image, config.splits) for image in images), ledger)
    )
    count_images(kept, config, buckets, ledger.census)
    ledger.census.ids_unusable = not all(map(_own_id, kept))
    return kept


def _own_id(image: Any) -> Any:
    return (image.image_id,) if image.image_id is not None and 0 <= image.image_id <= _LARGEST_OWN_ID else ()


def _repeated_ids(group: Any) -> Iterator[Any]:
    if len(ids := group.rows(int)) != len(set(ids)):
        yield Census(ids_unusable=True)


def _decide(census: Any, config: Config, published_labels: Mapping[str, int], buckets: int) -> Iterator[Any]:
    ledger = Ledger(config.validation)
    for group in similar_classes(census.classes):
        ledger.report(similarity(group))
    census = merge_censuses([census, ledger.close(), census_of_findings(ledger.findings)])
    plan = make_plan(census, config, published_labels, buckets)
    counts = {f"images_{name}": count for name, count in asdict(plan.summary.images).items()}
    for name, count in (counts | {str(tally.example.code): tally.count for tally in plan.summary.findings}).items():
        Metrics.counter("boxwright", name).inc(count)
    yield plan
    yield TaggedOutput("survey", merge_surveys(census.surveys))
    yield from (TaggedOutput("findings", finding) for finding in ledger.findings)
