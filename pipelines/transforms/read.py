"""The stages from the sources to one element for each image: list, parse and match."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsDict, AsList

from boxwright import storage
from boxwright.annotations.base import DialectParser
from boxwright.annotations.parser import Parser
from boxwright.pipelines.ingest import backgrounds, unannotated, unused
from boxwright.pipelines.ingest.inputs import Inputs
from boxwright.pipelines.ingest.matching import Bucket, Row, UnusedFile, has_two_keys, lookup_key
from boxwright.pipelines.ingest.parsing import (
    Attachment,
    PendingAnnotation,
    Waiting,
    join_fragments,
    join_key,
    parse_files,
    settle_dialect,
)
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.transforms.shuffle import Batch, Coalesce, Group, bucket_count, gather, rows_of, spread
from boxwright.pipelines.transforms.steps import MAIN, Composite, Send, Steps, Stream
from boxwright.schemas.config import Config
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Action, Code
from boxwright.schemas.fragments import Clue
from boxwright.schemas.objects import AnnotatedImage

_TASKS, _FILES, _LISTING, _KEYED, _UNANNOTATED = "tasks", "files", "listing", "keyed", "unannotated"
_LINES, _ACCOUNT, _UNUSED, _CLUES, _WAITING = "lines", "account", "unused", "clues", "waiting"
_PRESUMED, _LABELLED = "presumed", "labelled"
_READY = "ready"  # Entries that need one more look at the listing.
_EARLY = "early"  # The rare ones whose stem and name lie under different keys, and which need three.

_File = tuple[str, int, str]  # _FILES and its source, or _ACCOUNT and the folder that it lies in; and then its path.


class ReadAnnotations(Composite):
    """Parses every source and finds each annotation's image. Apply it to the pipeline.

    The stream's `images` are `AnnotatedImage`s: one for each image that any source names.
    """

    def expand(self, begin: beam.pvalue.PBegin) -> Stream:
        steps, work = Steps(self._config), _Work(self._config)
        tasks = steps.run("Start", begin | beam.Impulse(), work.start, routes=[_TASKS])
        listed = steps.run("List", gather("ByTask", tasks[_TASKS]), work.list_files, routes=[_FILES, _LISTING])
        early, ready = _parse(listed[_FILES], steps, work)
        stems = steps.scatter("LookUpStems", gather("ByOwnStem", listed[_LISTING], *early), work.look_up_stems)
        names = steps.scatter("LookUpNames", gather("ByName", listed[_LISTING], stems), work.look_up_names)
        by_image = gather("ByImage", listed[_LISTING], *ready, names)
        matched = steps.run("Match", by_image, work.match, routes=[_UNANNOTATED, _PRESUMED, _LABELLED])
        steps.run("Unannotated", gather("ByFolder", matched[_UNANNOTATED]), work.report_unannotated)
        images = matched[MAIN]
        if work.dialects:
            presumed = steps.run("Backgrounds", matched[_PRESUMED], _check_backgrounds, AsList(matched[_LABELLED]))
            images = (images, presumed[MAIN]) | "WithBackgrounds" >> beam.Flatten()
        return steps.stream(images)


def _parse(batches: beam.PCollection, steps: Steps, work: "_Work") -> tuple[list[Any], list[Any]]:
    """Returns the batches on the routes _EARLY and _READY."""

    def grouped(label: str, files: beam.PCollection) -> beam.PCollection:
        groups = gather(label, files)
        return groups | f"{label}/Coalesce" >> beam.ParDo(Coalesce()) if work.fetches_many_files else groups

    routes = [_KEYED, _EARLY, _READY, _UNUSED, _CLUES, _WAITING]
    parsed = steps.run("Parse", grouped("ByFile", batches), work.parse, routes=routes)
    results = [parsed, steps.run("Join", gather("ByKey", parsed[_KEYED]), work.join, routes=[_EARLY, _READY])]
    if work.dialects:
        clues = AsDict(steps.run("Settle", gather("BySource", parsed[_CLUES]), work.settle)[MAIN])
        waiting = grouped("ByWaitingFile", parsed[_WAITING])
        results.append(steps.run("ParseWaiting", waiting, work.parse_waiting, clues, routes=[_EARLY, _READY]))
    if work.has_folders_to_account_for:
        steps.run("Unused", gather("ByDataset", parsed[_UNUSED]), work.report_unused)
    return [result[_EARLY] for result in results], [result[_READY] for result in results]


def _check_backgrounds(batch: Batch, collector: FindingCollector, labelled: list[Batch]) -> Iterator[AnnotatedImage]:
    keys = set(rows_of((0, [rows for _, rows in labelled]), str))
    return (backgrounds.unless_among_labelled(image, keys) for image in rows_of((0, [batch[1]]), AnnotatedImage))


class _Work:
    """The steps' functions. It is made in the launcher, and pickled to the workers."""

    def __init__(self, config: Config) -> None:
        self._validation, self._buckets = config.validation, bucket_count(config.runner)
        self._select = config.select
        self._inputs = inputs = Inputs(config.sources, config.output.path)
        self.dialects = {source: each for source, each in inputs.parsers.items() if isinstance(each, DialectParser)}
        self.has_folders_to_account_for = bool(inputs.to_account_for)
        self.fetches_many_files = any(
            storage.concurrency(inputs.roots[source]) > 1 and parser.file_per_image
            for source, parser in inputs.parsers.items()
        )

    def start(self, _: bytes, collector: FindingCollector) -> Iterator[Send]:
        inputs = self._inputs
        collector.census.unreadable |= inputs.unreadable
        tasks = [(_FILES, source) for source in inputs.parsers]
        tasks += [(_LISTING, index) for index in range(len(inputs.folders.paths))]
        tasks += [(_LINES, index) for index in range(len(inputs.split_lists))]
        tasks += [(_ACCOUNT, index) for index in range(len(inputs.to_account_for))]
        return (Send(_TASKS, number, task) for number, task in enumerate(tasks))

    def list_files(self, task: Group, collector: FindingCollector) -> Iterator[Send]:
        ((kind, index),), inputs = rows_of(task, tuple[str, int]), self._inputs
        try:
            if kind in (_FILES, _ACCOUNT):
                paths = inputs.annotation_files(index) if kind == _FILES else inputs.possible_labels(index, collector)
                yield from (Send(_FILES, spread(path, self._buckets), (kind, index, path)) for path in paths)
            else:
                rows: Iterable[Row] = (
                    inputs.image_files(index) if kind == _LISTING else inputs.list_lines(index, collector)
                )
                yield from (Send(_LISTING, self._bucket_of(row), row) for row in rows)
        except DataError as error:
            collector.census.unreadable.add(str(error))

    def parse(self, group: Group, collector: FindingCollector) -> Iterator[Send]:
        files: list[_File] = rows_of(group, _File)
        read = {path for kind, _, path in files if kind == _FILES}
        for _, folder, path in (file for file in files if file[2] not in read):
            yield Send(_UNUSED, folder, path)
            yield Send(_READY, self._bucket_of(row := UnusedFile(path)), row)
        for source, paths in _by_source(files).items():
            collector.census.read_sources.add(source)
            clues: Counter[Clue] = Counter()
            yield from self._parsed(self._inputs.parsers[source], source, paths, collector, clues)
            if source in self.dialects:
                yield Send(_CLUES, source, list(clues.items()))

    def settle(self, group: Group, collector: FindingCollector) -> Iterator[tuple[int, Counter[Clue]]]:
        clues: Counter[Clue] = Counter()
        for clue, count in chain.from_iterable(rows_of(group, list[tuple[Clue, int]])):
            clues[clue] += count
        if settle_dialect(self.dialects[group[0]], group[0], clues, collector):
            yield group[0], clues

    def parse_waiting(
        self, group: Group, collector: FindingCollector, clues: Mapping[int, Counter[Clue]]
    ) -> Iterator[Send]:
        for source, paths in _by_source(rows_of(group, _File)).items():
            if source in clues:  # Otherwise the build is refused.
                parser = self.dialects[source].settled(clues[source])
                yield from self._parsed(parser, source, paths, collector, Counter())

    def join(self, group: Group, collector: FindingCollector) -> Iterator[Send]:
        rows = rows_of(group, PendingAnnotation | Attachment)
        return map(self._to_listing, join_fragments(rows, self._inputs.sources, collector))

    def look_up_stems(self, group: Group) -> Iterator[tuple[int, Row]]:
        return ((self._bucket_of(row), row) for row in self._bucket(group).with_stems_looked_up())

    def look_up_names(self, group: Group) -> Iterator[tuple[int, Row]]:
        return ((self._bucket_of(row), row) for row in self._bucket(group).with_names_looked_up())

    def match(self, group: Group, collector: FindingCollector) -> Iterator[AnnotatedImage | Send]:
        bucket, labelled = self._bucket(group), set[str]()
        for image in bucket.images():
            if not self.dialects:
                yield image
            elif backgrounds.is_presumed_empty(image):
                yield Send(_PRESUMED, group[0], image)
            else:
                labelled.update(backgrounds.group_keys(image) if image.file else ())
                yield image
        yield from (Send(_LABELLED, 0, key) for key in labelled)
        collector.census.notes |= bucket.notes
        as_negatives = self._validation.action(Code.IMAGE_UNANNOTATED) is Action.NEGATIVE
        files = bucket.unannotated(surely=as_negatives)
        wanted = unannotated.wanted(files, self._select, self._inputs.folders, collector.census)
        yield from (Send(_UNANNOTATED, folder, part) for folder, part in unannotated.by_folder(wanted).items())
        if as_negatives:
            yield from (unannotated.as_negative(file, self._inputs.folders) for file in files)

    def report_unannotated(self, group: Group, collector: FindingCollector) -> None:
        unannotated.report(rows_of(group, unannotated.Unannotated), self._inputs.folders, collector)

    def report_unused(self, group: Group, collector: FindingCollector) -> None:
        unused.report_unused(self._inputs.to_account_for[group[0]], rows_of(group, str), collector)

    def _parsed(
        self, parser: Parser, source: int, paths: list[str], collector: FindingCollector, clues: Counter[Clue]
    ) -> Iterator[Send]:
        for row in parse_files(parser, source, self._inputs.roots[source], paths, collector, clues):
            if isinstance(row, Waiting):
                yield Send(_WAITING, spread(row.path, self._buckets), (_FILES, source, row.path))
            elif (key := join_key(row)) is not None:
                yield Send(_KEYED, spread(key, self._buckets), row)
            elif isinstance(row, PendingAnnotation):
                yield self._to_listing(row)

    def _to_listing(self, entry: PendingAnnotation) -> Send:
        return Send(_EARLY if has_two_keys(entry) else _READY, self._bucket_of(entry), entry)

    def _bucket_of(self, row: Row) -> int:
        return spread(lookup_key(row, self._inputs.sources), self._buckets)

    def _bucket(self, group: Group) -> Bucket:
        keeps_unlisted = self._validation.action(Code.IMAGE_UNLISTED) is Action.NOTE
        return Bucket(rows_of(group, Row), self._inputs, keeps_unlisted=keeps_unlisted)


def _by_source(files: Iterable[_File]) -> dict[int, list[str]]:
    paths = defaultdict(list)
    for kind, source, path in files:
        if kind == _FILES:
            paths[source].append(path)
    return paths
