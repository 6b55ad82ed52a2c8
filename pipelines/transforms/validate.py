"""The stages from annotated images to checked ones: filter, sample, inspect and check."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsList, AsSingleton
from msgspec.structs import replace

from boxwright.imaging.inspection import Inspection
from boxwright.pipelines.checks.image import check_image, needs_inspection
from boxwright.pipelines.checks.inspector import Inspector
from boxwright.pipelines.checks.options import CheckOptions
from boxwright.pipelines.context import Count, find_context
from boxwright.pipelines.planning.files import why_unwanted
from boxwright.pipelines.planning.labels import similar_classes, similarity
from boxwright.pipelines.runners import is_in_process
from boxwright.pipelines.statistics.collector import FindingCollector, picture_of
from boxwright.pipelines.transforms.on_threads import OnThreads
from boxwright.pipelines.transforms.shuffle import Group, as_lists, gather, rows_of, spread
from boxwright.pipelines.transforms.steps import CENSUS, MAIN, Composite, Send, Steps, Stream
from boxwright.schemas.config import Config, Select, Splits
from boxwright.schemas.findings import Action, Code
from boxwright.schemas.hashing import seeded
from boxwright.schemas.objects import AnnotatedImage, CheckedImage, ImageFile, RecordKey
from boxwright.schemas.splits import TRAIN
from boxwright.storage.cores import limited_to

_WAITING_BUCKETS = 6  # At once, at least: while one waits for its first image or saves its work, the others go on.
_IMAGES_TOGETHER, _BYTES_TOGETHER = 32, 4 << 20

_BY_FILE = "by file"

_Inspected = list[tuple[AnnotatedImage, Inspection | None]]


class ValidateImages(Composite):
    """Decodes every image and checks its boxes against its pixels. Apply it to the stream of `ReadAnnotations`.

    The stream's `images` become `CheckedImage`s. Those that the policy leaves out are only counted.
    """

    def expand(self, stream: Stream) -> Stream:
        config, steps, images = self._config, Steps(self._config, stream), stream["images"]
        if config.select.include or config.select.exclude or not config.splits.keeps(TRAIN):
            images = steps.run("Filter", images, partial(_filter, select=config.select, splits=config.splits))[MAIN]
        if config.limit:
            images = _sample(images, steps, config.limit, config.splits.seed, CheckOptions.of(config))
        inspected = _inspect_images(images, steps, config)
        checked = steps.run("Check", inspected, partial(_check, options=CheckOptions.of(config)))[MAIN]
        if config.validation.action(Code.LABEL_SIMILAR) is Action.REJECT:
            checked = _reject_similar(checked, steps)
        return steps.stream(checked)


def _filter(image: AnnotatedImage, collector: FindingCollector, select: Select, splits: Splits) -> list[AnnotatedImage]:
    """Leaves out unwanted files before they are opened, and takes back the declared splits that do not count."""
    if reason := why_unwanted(image, select, collector.census):
        collector.skip(reason, image)
        return []
    annotations = (each if splits.keeps(each.split) else replace(each, split=None) for each in image.annotations)
    return [replace(image, annotations=tuple(annotations))]


def _inspect_images(images: beam.PCollection, steps: Steps, config: Config) -> beam.PCollection:
    inspector = Inspector(config)
    # Each bucket's cache costs requests, and one process needs few buckets to keep its threads busy.
    buckets = steps.buckets // 4 if inspector.waits and is_in_process(config.runner) else steps.buckets
    sent = steps.run("ByFile", images, partial(_by_file, buckets=buckets, output=inspector.output), routes=[_BY_FILE])
    # Whether fingerprints are needed depends on the splits that the images declare.
    declared = AsList(sent[CENSUS] | "DeclaredSplits" >> beam.Map(_declared_splits))
    groups = gather("ByFile/Group", sent[_BY_FILE])
    return as_lists(groups | "Inspect" >> beam.ParDo(_Inspect(inspector, config, buckets), declared))


class _Inspect(OnThreads):
    def __init__(self, inspector: Inspector, config: Config, buckets: int) -> None:
        self._inspector = inspector
        inspect = partial(_inspect, inspector=inspector, config=config, buckets=buckets)
        super().__init__(inspect, config.runner, at_least=_WAITING_BUCKETS if inspector.waits else 1)

    def setup(self) -> None:
        with limited_to(self.cores):
            self._inspector.open()

    def teardown(self) -> None:
        self._inspector.close()


def _by_file(image: AnnotatedImage, collector: FindingCollector, buckets: int, output: str) -> list[Send]:
    find_context(output).add(Count.FOUND)
    if needs_inspection(image):
        collector.census.declared_splits |= {each.split for each in image.annotations if each.split} or {None}
    return [Send(_BY_FILE, spread(_part_of(image.file) if image.file else image.filename, buckets), image)]


def _part_of(file: ImageFile) -> str:
    """Divides a file of many images into runs of neighbours, so that several workers share it."""
    if file.packed:
        return f"{file.path} {file.packed[0]} {file.packed[1] // _IMAGES_TOGETHER}"
    return file.path if file.offset is None else f"{file.path} {file.offset // _BYTES_TOGETHER}"


def _declared_splits(census: Any) -> Any:
    return census.declared_splits


def _inspect(
    group: Group, declared: Sequence[set[str | None]], inspector: Inspector, config: Config, buckets: int
) -> _Inspected:
    images = rows_of(group, AnnotatedImage)
    files = [image.file for image in images if needs_inspection(image)]
    find_context(inspector.output).add(Count.INSPECTED, len(images) - len(files))
    wanted = config.looks_for_near_copies(set().union(*declared))
    inspections = inspector.inspect(f"{group[0]}-of-{buckets}", files, fingerprints=wanted) if files else {}
    return [(image, inspections.get(image.file) if image.file else None) for image in images]


def _check(inspected: _Inspected, collector: FindingCollector, options: CheckOptions) -> Iterator[CheckedImage]:
    for image, inspection in inspected:
        if checked := check_image(image, inspection, options, collector):
            yield checked


def _sample(images: beam.PCollection, steps: Steps, limit: int, seed: int, options: CheckOptions) -> beam.PCollection:
    def draw(image: AnnotatedImage) -> int:
        return seeded(seed, "sample", *RecordKey.of(image).words)

    def sample(image: AnnotatedImage, collector: FindingCollector, drawn: list[int]) -> list[AnnotatedImage]:
        # A trial numbers all classes, so that a full build which follows it into the same folder is a clean one.
        for annotation in image.annotations:
            written = {box.label for box in annotation.boxes if not box.fault}
            collector.census.classes.update(filter(None, map(options.labels_of(annotation).resolve, written)))
        return [image] if draw(image) <= drawn[-1] else []

    drawn = images | "Draw" >> beam.Map(draw) | beam.combiners.Top.Smallest(limit)
    return steps.run("Sample", images, sample, AsSingleton(drawn))[MAIN]


def _reject_similar(images: beam.PCollection, steps: Steps) -> beam.PCollection:
    def reject(image: CheckedImage, collector: FindingCollector, groups: list[list[str]]) -> list[CheckedImage]:
        labels = {box.label for box in image.boxes}
        if (similar := next((group for group in groups if labels.intersection(group)), None)) is None:
            return [image]
        pictures = (picture_of(image),)
        collector.report(similarity(similar), source=image.source, image=image.filename, pictures=pictures)
        collector.leave_out([Code.LABEL_SIMILAR], image.sha256, [image.split])
        return []

    groups = (
        images
        | "Classes" >> beam.FlatMap(lambda image: {box.label for box in image.boxes})
        | beam.combiners.ToSet()
        | "Similar" >> beam.Map(similar_classes)
    )
    return steps.run("RejectSimilar", images, reject, AsSingleton(groups))[MAIN]
