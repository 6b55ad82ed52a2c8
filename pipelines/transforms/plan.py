"""The stages from checked images to the plan of the dataset: group, select, split, deduplicate, tile, count, decide."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NotRequired, TypedDict

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.pvalue import TaggedOutput
from msgspec.structs import asdict

from boxwright.pipelines.checks.copies import check_copies
from boxwright.pipelines.planning.grouping import sets_of_copies
from boxwright.pipelines.planning.history import OutputFolder
from boxwright.pipelines.planning.labels import similar_classes, similarity
from boxwright.pipelines.planning.plan import make_plan
from boxwright.pipelines.planning.shapes import shape_faults
from boxwright.pipelines.planning.sharding import count_image, own_id
from boxwright.pipelines.similarity.members import list_members
from boxwright.pipelines.statistics.census import merge_censuses
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.statistics.report_data import describe_images, merge_report_data
from boxwright.pipelines.transforms import history
from boxwright.pipelines.transforms.name import name_images
from boxwright.pipelines.transforms.select import select_images
from boxwright.pipelines.transforms.shuffle import BATCH_TYPE, Group, as_batch, as_lists, gather, rows_of
from boxwright.pipelines.transforms.similar import find_near_copies
from boxwright.pipelines.transforms.split import group_images, split_images
from boxwright.pipelines.transforms.steps import MAIN, Composite, Send, Steps, Stream
from boxwright.pipelines.transforms.tile import tile_images
from boxwright.records.registry import FORMATS
from boxwright.schemas.config import Config
from boxwright.schemas.objects import CheckedImage

_ORDERED, _MEMBERS = "ordered", "members"


class Planned(TypedDict):
    images: beam.PCollection  # `Group`s of `CheckedImage`, by the prefix of their order hash.
    findings: beam.PCollection
    similar: beam.PCollection  # One `Group` of the `Member`s of all clusters.
    plan: beam.PCollection  # The one `Plan`.
    report_data: beam.PCollection  # The one `ReportData`.
    history: NotRequired[beam.PCollection]  # `Group`s of the changes and the removed records, if it is a rebuild.


class PlanDataset(Composite):
    def __init__(self, config: Config, folder: OutputFolder) -> None:
        super().__init__(config)
        self._folder = folder

    def expand(self, stream: Stream) -> Planned:
        config, steps = self._config, Steps(self._config, stream)
        images, output, catalog = stream["images"], config.output, None
        if self._folder.build and (output.formats or output.stable):
            catalog = history.read_catalog(images.pipeline, steps, config, self._folder.build)
            if output.stable and config.splits.ratios:
                images = history.keep_splits(images, catalog, steps, config.splits)
        # Between these stages pass lists of images, and each list holds all the copies and near-copies of its images.
        images = group_images(find_near_copies(images, steps, config), steps, config.splits)
        images, dropped = select_images(images, steps, config)
        images = split_images(images, steps, config.splits)
        checked = steps.run("Deduplicate", images, partial(_deduplicate, config=config), routes=[_MEMBERS])
        records = tile_images(as_lists(checked[MAIN]), steps, config)
        records = name_images(records, steps, config.output)
        compared = {MAIN: records} if catalog is None else history.compare(records, catalog, steps, output)
        ordered = _count_images(compared, steps, config)

        findings = steps.findings | "Findings" >> beam.Flatten()
        steps.run("CountFindings", findings, lambda finding, collector: collector.census.add_finding(finding))
        census = (
            steps.census
            | "Census" >> beam.Flatten()
            | "Total" >> beam.CombineGlobally(merge_censuses).without_defaults()
        )
        decide = beam.FlatMap(_decide, config, self._folder, steps.buckets)
        decided = census | "Decide" >> decide.with_outputs("findings", "report_data", main="plan")
        # An empty batch makes sure that there is a group, as similar.jsonl is written even if it has no line.
        no_members = decided.plan | "NoMembers" >> beam.Map(lambda _: as_batch(0, [])).with_output_types(BATCH_TYPE)
        planned = Planned(
            images=ordered,
            findings=(findings, decided.findings) | "AllFindings" >> beam.Flatten(),
            similar=gather("Members", *dropped, checked[_MEMBERS], no_members),
            plan=decided.plan,
            report_data=decided.report_data,
        )
        if history.HISTORY in compared:
            planned["history"] = gather("History", compared[history.HISTORY])
        return planned


def _deduplicate(
    images: Sequence[CheckedImage], collector: FindingCollector, config: Config
) -> Iterator[Send | list[CheckedImage]]:
    kept = []
    for copies in sets_of_copies(images):
        kept += (staying := check_copies(copies, collector, config))
        yield from (Send(_MEMBERS, 0, member) for member in list_members(copies, staying, collector.census))
    if config.validation.similar:
        collector.census.chained.update((image.chain, image.split or "") for image in kept if image.chain is not None)
    yield kept


def _count_images(compared: Mapping[str, beam.PCollection], steps: Steps, config: Config) -> beam.PCollection:
    """Adds the images to the census. Returns them as `Group`s, by the prefix of their order hash. A check gets none."""
    count = partial(_count, seed=config.splits.seed, buckets=steps.buckets, formats=config.output.formats)
    counted = steps.run("Count", compared[MAIN], count, routes=[_ORDERED, history.IDS])
    ids = [outputs[history.IDS] for outputs in (counted, compared) if history.IDS in outputs]
    steps.run("RepeatedIds", gather("ById", *ids), _look_for_repeated_ids)
    return gather("ByOrder", counted[_ORDERED])


def _count(
    images: Sequence[CheckedImage], collector: FindingCollector, seed: int, buckets: int, formats: Sequence[str]
) -> Iterator[Send]:
    census, with_path = collector.census, any(FORMATS[name].refers_to_images for name in formats)
    collector.add_report_data(describe_images(images))
    for image in images:
        bucket = count_image(image, census, seed, buckets, with_path=with_path)
        if formats:
            yield Send(_ORDERED, bucket, image)
        if image.kept:
            continue
        if (number := own_id(image)) is None:
            census.ids_unusable = True
        else:
            census.history.highest_own_id = max(census.history.highest_own_id, number)
            yield Send(history.IDS, number % buckets, number)


def _look_for_repeated_ids(group: Group, collector: FindingCollector) -> None:
    ids = rows_of(group, int)
    collector.census.ids_unusable |= len(ids) != len(set(ids))


def _decide(census: Any, config: Config, folder: OutputFolder, buckets: int) -> Iterator[Any]:
    collector = FindingCollector(config.validation)
    for group in similar_classes(census.classes):
        collector.report(similarity(group))
    for fault, place in shape_faults(census.shapes, config.objects.include):
        collector.report(fault, source=place.source, image=place.image, annotation=place.annotation)
    for finding in collector.drain():
        collector.census.add_finding(finding)
        yield TaggedOutput("findings", finding)
    census = merge_censuses((census, collector.close()))
    plan = make_plan(census, config, folder, buckets)
    counts = {f"images_{name}": count for name, count in asdict(plan.summary.images).items()}
    for name, count in (counts | {str(tally.example.code): tally.count for tally in plan.summary.findings}).items():
        Metrics.counter("boxwright", name).inc(count)
    yield plan
    yield TaggedOutput("report_data", merge_report_data(census.report_parts))
