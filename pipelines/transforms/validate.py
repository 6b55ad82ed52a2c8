"""From annotated images to checked ones."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import apache_beam as beam

from boxwright.pipelines.checks.image import check_image, needs_inspection
from boxwright.pipelines.checks.inspection import Inspection
from boxwright.pipelines.output.inspections import inspect_bucket
from boxwright.pipelines.planning.census import Census
from boxwright.pipelines.planning.hashing import seeded
from boxwright.pipelines.planning.labels import similar_classes, similarity
from boxwright.pipelines.planning.ledger import Ledger, exhibit_of
from boxwright.pipelines.progress import PROGRESS, Count
from boxwright.pipelines.transforms.shuffle import Group, Shuffle, bucket_count, spread
from boxwright.pipelines.transforms.steps import Accounts, OnThreads, Stream
from boxwright.schemas import storage
from boxwright.schemas.config import Config
from boxwright.schemas.findings import Action, Code
from boxwright.schemas.objects import AnnotatedImage, CheckedImage, ImageFile

# On an object store: this many buckets at once, each with this many requests under way.
_REMOTE_BUCKETS, _REMOTE_FETCHES = 8, 8


class ValidateImages(beam.PTransform):
    """Decode every image and check its boxes against its pixels. Apply it to the stream of `ReadAnnotations`.

    The stream's `images` become `CheckedImage`s. Those that the policy leaves out are only counted.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config

    def expand(self, stream: Stream) -> Stream:
        config, buckets = self._config, bucket_count(self._config.runner)
        accounts, images = Accounts(config, stream), stream["images"]
        if config.limit:
            images = self._sample(images, accounts)
        remote = any(storage.is_remote(source.images) for source in config.sources)
        inspect = partial(_inspect, config=config, buckets=buckets, threads=_REMOTE_FETCHES if remote else 1)
        inspected = (
            images
            | "ByFile" >> Shuffle(partial(_file_bucket, buckets=buckets))
            | "Inspect" >> beam.ParDo(OnThreads(inspect, config.runner, at_least=_REMOTE_BUCKETS if remote else 1))
        )
        checked = accounts.step("Check", inspected, partial(_check, config=config))
        if config.validation.action(Code.LABEL_SIMILAR) is Action.REJECT:
            checked = self._reject_similar(checked, accounts)
        return accounts.stream(checked)

    def _sample(self, images: beam.PCollection, accounts: Accounts) -> beam.PCollection:
        config = self._config

        def draw(image: AnnotatedImage) -> int:
            return seeded(config.splits.seed, "sample", image.source, image.filename)

        def classes_of(image: AnnotatedImage) -> list[str]:
            boxes = (box for annotation in image.annotations for box in annotation.boxes if not box.fault)
            return list({name for box in boxes if (name := config.labels.resolve(box.label))})

        # A trial numbers all classes, so that the full build which follows it in the same folder is a clean one.
        accounts.census.append(
            images | beam.FlatMap(classes_of) | beam.Distinct() | beam.Map(lambda name: Census(classes={name}))
        )
        last = images | beam.Map(draw) | beam.combiners.Top.Smallest(config.limit) | beam.Map(max, default=0)
        return images | "Sample" >> beam.Filter(lambda image, last: draw(image) <= last, beam.pvalue.AsSingleton(last))

    def _reject_similar(self, images: beam.PCollection, accounts: Accounts) -> beam.PCollection:
        buckets = bucket_count(self._config.runner)
        names = images | beam.FlatMap(lambda image: {box.label for box in image.boxes}) | "Classes" >> beam.Distinct()
        groups = images | "Regroup" >> Shuffle(lambda image: spread(image.sha256, buckets))
        return accounts.step("RejectSimilar", groups, _without_similar, beam.pvalue.AsList(names))


def _file_bucket(image: AnnotatedImage, buckets: int) -> int:
    if image.file:
        PROGRESS.add(Count.FOUND)
    return spread(image.file.path if image.file else image.filename, buckets)


def _inspect(group: Group, config: Config, buckets: int, threads: int) -> Any:
    images = group.rows(AnnotatedImage)
    files = [image.file for image in images if needs_inspection(image)]
    PROGRESS.add(Count.INSPECTED, sum(image.file is not None for image in images) - len(files))
    return images, inspect_bucket(f"{group.number}-of-{buckets}", files, config, threads) if files else {}


def _check(
    inspected: tuple[list[AnnotatedImage], dict[ImageFile | None, Inspection]], ledger: Ledger, config: Config
) -> Iterator[CheckedImage]:
    images, inspections = inspected
    return filter(None, (check_image(image, inspections.get(image.file), config, ledger) for image in images))


def _without_similar(group: Group, ledger: Ledger, names: list[str]) -> Iterator[CheckedImage]:
    clashes = {name: similar for similar in similar_classes(names) for name in similar}
    for image in group.rows(CheckedImage):
        if similar := next((clashes[box.label] for box in image.boxes if box.label in clashes), None):
            action = ledger.report(
                similarity(similar), source=image.source, image=image.filename, exhibits=(exhibit_of(image),)
            )
            ledger.leave_out(action, image.sha256)
        else:
            yield image
