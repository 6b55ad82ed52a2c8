"""From the sources to one element for each image."""

from collections import defaultdict
from collections.abc import Iterator

import apache_beam as beam

from boxwright.annotations.listing import annotation_root, files_below
from boxwright.annotations.parser import Parser
from boxwright.annotations.registry import PARSERS
from boxwright.pipelines.checks import unannotated
from boxwright.pipelines.checks.matching import Bucket, ImageFolders, Row, has_two_keys, lookup_key
from boxwright.pipelines.checks.names import ListedFile
from boxwright.pipelines.checks.parsing import Attachment, Mention, join_fragments, join_key, parse_files
from boxwright.pipelines.planning.ledger import Ledger
from boxwright.pipelines.transforms.shuffle import Coalesce, Group, bucket_count, gather, rows_of, spread
from boxwright.pipelines.transforms.steps import MAIN, Send, Steps, Stream
from boxwright.schemas import storage
from boxwright.schemas.config import Config
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Action, Code
from boxwright.schemas.objects import AnnotatedImage

_TASKS, _FILES, _LISTING, _KEYED, _UNANNOTATED = "tasks", "files", "listing", "keyed", "unannotated"
_READY = "ready"  # Mentions that need one more look at the listing.
_EARLY = "early"  # The rare ones whose stem and name lie under different keys, and which need three.
_SHARED_IMAGES = (
    "Some images are named by several annotation files of one source, and got the boxes of all. "
    "If the names inside those files are stale, set the source's `options: {match: stem}`."
)


class ReadAnnotations(beam.PTransform):
    """Parse every source and find each annotation's image. Apply it to the pipeline.

    The stream's `images` are `AnnotatedImage`s: one for each image that any source names.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config

    def expand(self, begin: beam.pvalue.PBegin) -> Stream:
        steps, work = Steps(self._config), _Work(self._config)
        tasks = steps.run("Start", begin | beam.Impulse(), work.start, routes=[_TASKS])
        listed = steps.run("List", gather("ByTask", tasks[_TASKS]), work.list_files, routes=[_FILES, _LISTING])
        files = gather("ByFile", listed[_FILES])
        if work.fetches_many_files:
            files |= "Coalesce" >> beam.ParDo(Coalesce())
        parsed = steps.run("Parse", files, work.parse, routes=[_KEYED, _EARLY, _READY])
        joined = steps.run("Join", gather("ByKey", parsed[_KEYED]), work.join, routes=[_EARLY, _READY])

        by_stem = gather("ByOwnStem", listed[_LISTING], parsed[_EARLY], joined[_EARLY])
        stems = steps.scatter("LookUpStems", by_stem, work.look_up_stems)
        names = steps.scatter("LookUpNames", gather("ByName", listed[_LISTING], stems), work.look_up_names)
        by_image = gather("ByImage", listed[_LISTING], parsed[_READY], joined[_READY], names)
        matched = steps.run("Match", by_image, work.match, routes=[_UNANNOTATED])
        steps.run("Unannotated", gather("ByFolder", matched[_UNANNOTATED]), work.report_unannotated)
        return steps.stream(matched[MAIN])


class _Work:
    """Made in the launcher, where a wrong option must show, and pickled to the workers."""

    def __init__(self, config: Config) -> None:
        self._config, self._buckets = config, bucket_count(config.runner)
        self._folders = ImageFolders(config.sources)
        self._roots = [annotation_root(source.annotations) for source in config.sources]
        self._parsers: dict[int, Parser] = {}
        self._unreadable = set()
        for index, source in enumerate(config.sources):
            try:
                self._parsers[index] = PARSERS[source.format](source)
            except DataError as error:  # It travels as data, so that this refusal too leaves a report.
                self._unreadable.add(str(error))

    @property
    def fetches_many_files(self) -> bool:
        return any(storage.is_remote(self._roots[n]) and parser.file_per_image for n, parser in self._parsers.items())

    def start(self, _: bytes, ledger: Ledger) -> Iterator[Send]:
        ledger.census.unreadable |= self._unreadable
        tasks = [(_FILES, source) for source in self._parsers]
        tasks += [(_LISTING, folder) for folder in range(len(self._folders.paths))]
        return (Send(_TASKS, number, task) for number, task in enumerate(tasks))

    def list_files(self, task: Group, ledger: Ledger) -> Iterator[Send]:
        ((kind, index),) = rows_of(task, tuple[str, int])
        try:
            yield from self._list_annotations(index) if kind == _FILES else self._list_images(index)
        except DataError as error:
            ledger.census.unreadable.add(str(error))

    def parse(self, files: Group, ledger: Ledger) -> Iterator[Send]:
        by_source = defaultdict(list)
        for source, path in rows_of(files, tuple[int, str]):
            by_source[source].append(path)
        ledger.census.read_sources.update(by_source)
        for source, paths in by_source.items():
            for row in parse_files(self._parsers[source], source, self._roots[source], paths, ledger):
                if (key := join_key(row)) is not None:
                    yield Send(_KEYED, spread(key, self._buckets), row)
                elif isinstance(row, Mention):
                    yield self._to_listing(row)

    def join(self, group: Group, ledger: Ledger) -> Iterator[Send]:
        return map(self._to_listing, join_fragments(rows_of(group, Mention | Attachment), self._config.sources, ledger))

    def look_up_stems(self, group: Group) -> Iterator[tuple[int, Row]]:
        return ((self._bucket_of(row), row) for row in self._bucket(group).with_stems_looked_up())

    def look_up_names(self, group: Group) -> Iterator[tuple[int, Row]]:
        return ((self._bucket_of(row), row) for row in self._bucket(group).with_names_looked_up())

    def match(self, group: Group, ledger: Ledger) -> Iterator[AnnotatedImage | Send]:
        bucket = self._bucket(group)
        yield from bucket.images()
        if bucket.has_shared_images:
            ledger.census.notes.add(_SHARED_IMAGES)
        as_negatives = self._config.validation.action(Code.IMAGE_UNANNOTATED) is Action.NEGATIVE
        files = bucket.unannotated(surely=as_negatives)
        yield from (Send(_UNANNOTATED, folder, part) for folder, part in unannotated.by_folder(files).items())
        if as_negatives:
            yield from (unannotated.as_negative(file, self._folders) for file in files)

    def report_unannotated(self, group: Group, ledger: Ledger) -> None:
        unannotated.report(rows_of(group, unannotated.Unannotated), self._folders, ledger)

    def _list_annotations(self, source: int) -> Iterator[Send]:
        for path in self._parsers[source].files():
            yield Send(_FILES, spread(path, self._buckets), (source, path))

    def _list_images(self, folder: int) -> Iterator[Send]:
        for relative, entry in files_below(self._folders.paths[folder]):
            file = ListedFile(folder, relative, entry.size, entry.stamp)
            yield Send(_LISTING, self._bucket_of(file), file)

    def _to_listing(self, mention: Mention) -> Send:
        return Send(_EARLY if has_two_keys(mention) else _READY, self._bucket_of(mention), mention)

    def _bucket_of(self, row: Row) -> int:
        return spread(lookup_key(row, self._folders), self._buckets)

    def _bucket(self, group: Group) -> Bucket:
        return Bucket(rows_of(group, Row), self._folders)
