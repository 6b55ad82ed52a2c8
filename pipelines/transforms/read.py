"""From the sources to one element for each image."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from boxwright.annotations.listing import annotation_root, files_below
from boxwright.annotations.parser import Parser
from boxwright.annotations.registry import PARSERS
from boxwright.pipelines.checks import matching, unannotated
from boxwright.pipelines.checks.matching import Bucket, ImageFolders
from boxwright.pipelines.checks.names import ListedFile
from boxwright.pipelines.checks.parsing import Attachment, Mention, join_fragments, join_key, parse_files
from boxwright.pipelines.output import layout
from boxwright.pipelines.planning.census import Census
from boxwright.pipelines.planning.ledger import Ledger
from boxwright.pipelines.transforms.shuffle import Gather, Group, Scatter, Shuffle, bucket_count, spread
from boxwright.pipelines.transforms.steps import Accounts, Stream
from boxwright.schemas import storage
from boxwright.schemas.config import Config, Output
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Action, Code


class ReadAnnotations(beam.PTransform):
    """Parse every source and find each annotation's image. Apply it to the pipeline.

    The stream's `images` are `AnnotatedImage`s: one for each image that any source names.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._config = config

    def expand(self, begin: beam.pvalue.PBegin) -> Stream:
        accounts = Accounts(self._config)
        return accounts.stream(self._match(begin, self._parse(begin, accounts), accounts))

    def _parse(self, begin: beam.pvalue.PBegin, accounts: Accounts) -> Any:
        config, buckets = self._config, bucket_count(self._config.runner)
        roots = [annotation_root(source.annotations) for source in config.sources]
        parsers, unreadable = {}, set()
        for index, source in enumerate(config.sources):
            try:
                parsers[index] = PARSERS[source.format](source)
            except DataError as error:
                unreadable.add(str(error))
        if unreadable:  # It travels as data, so that this refusal too leaves a report.
            accounts.census.append(begin | "Unreadable" >> beam.Create([Census(unreadable=unreadable)]))
        sources = begin | "Sources" >> beam.Create(list(parsers))
        paths = accounts.step("List", sources, partial(_list_annotations, parsers=parsers, output=config.output))
        files = paths | "SpreadFiles" >> Shuffle(lambda file: spread(file[1], buckets))  # (source, path)
        fragments = accounts.step("Parse", files, partial(_parse, parsers=parsers, roots=roots))
        whole, keyed = fragments | "NeedsJoin" >> beam.Partition(lambda row, _: int(join_key(row) is not None), 2)
        groups = keyed | "ByKey" >> Shuffle(lambda row: spread(join_key(row) or "", buckets))
        joined = accounts.step(
            "Join",
            groups,
            lambda group, ledger: join_fragments(group.rows(Mention | Attachment), config.sources, ledger),
        )
        return whole, joined

    def _match(self, begin: beam.pvalue.PBegin, parsed: Any, accounts: Accounts) -> beam.PCollection:
        config, folders, buckets = self._config, ImageFolders(self._config.sources), bucket_count(self._config.runner)

        def scatter() -> Scatter:
            return Scatter(lambda row: spread(matching.lookup_key(row, folders), buckets))

        listing = (
            begin
            | "ImageFolders" >> beam.Create(range(len(folders.paths)))
            | "ListImages" >> beam.FlatMap(_list_images, folders=folders, output=config.output)
            | "ScatterListing" >> scatter()
        )
        # Each branch is batched before it is flattened: a Flatten may cost as much per element as a shuffle.
        usual, rare = [], []
        for index, mentions in enumerate(parsed):
            one_key, two_keys = mentions | f"Keys{index}" >> beam.Partition(
                lambda row, _: int(matching.has_two_keys(row)), 2
            )
            usual.append(one_key | f"ScatterUsual{index}" >> scatter())
            rare.append(two_keys | f"ScatterRare{index}" >> scatter())
        for label, look_up in (("Stems", Bucket.with_stems_looked_up), ("Names", Bucket.with_names_looked_up)):
            rare = [
                (*rare, listing)
                | f"Gather{label}" >> Gather()
                | f"LookUp{label}" >> beam.FlatMap(_look_up, folders=folders, look_up=look_up)
                | f"Scatter{label}" >> scatter()
            ]
        matched = (
            (*usual, *rare, listing)
            | "GatherImages" >> Gather()
            | "Match" >> beam.FlatMap(_match, folders=folders, config=config).with_outputs("rest", main="images")
        )
        totals = matched.rest | "CountUnannotated" >> beam.CombinePerKey(unannotated.merge_unannotated)
        accounts.step("ReportUnannotated", totals, partial(_report_unannotated, folders=folders))
        return matched.images


def _own_files(root: str, output: Output) -> tuple[str, ...]:
    """Path prefixes that keep a build from reading its own output where that lies among the inputs."""
    root, real_root, real_output = root.rstrip("/"), storage.real(root), storage.real(output.path)
    if inside := storage.below(real_root, real_output):
        return (f"{root}/{inside}/",)
    names = (layout.WORK, layout.FAILED, layout.CHECKED, layout.ERRORS, layout.BUILDS, *output.formats)
    tops = ("manifest.json", "statistics.json", layout.CONTENTS)
    return (
        (*(f"{root}/{name}/" for name in names), *(f"{root}/{name}" for name in tops))
        if real_root == real_output
        else ()
    )


def _list_annotations(
    source: int, ledger: Ledger, parsers: Mapping[int, Parser], output: Output
) -> Iterator[tuple[int, str]]:
    ours = _own_files(annotation_root(parsers[source].source.annotations), output)
    try:
        yield from ((source, path) for path in parsers[source].files() if not path.startswith(ours))
    except DataError as error:
        ledger.census.unreadable.add(str(error))


def _list_images(folder: int, folders: ImageFolders, output: Output) -> Iterator[Any]:
    ours = _own_files(folders.paths[folder], output)
    for relative, entry in files_below(folders.paths[folder]):
        if not entry.path.startswith(ours):
            yield ListedFile(folder, relative, entry.size, entry.stamp)


def _parse(files: Group, ledger: Ledger, parsers: Mapping[int, Parser], roots: Sequence[str]) -> Iterator[Any]:
    paths = defaultdict(list)
    for source, path in files.rows(tuple[int, str]):
        paths[source].append(path)
    ledger.census.read_sources.update(paths)
    for source, its in paths.items():
        yield from parse_files(parsers[source], source, roots[source], its, ledger)


def _look_up(group: Any, folders: ImageFolders, look_up: Any) -> Any:
    return look_up(Bucket(group.rows(matching.Row), folders))


def _match(group: Any, folders: ImageFolders, config: Config) -> Iterator[Any]:
    bucket = Bucket(group.rows(matching.Row), folders)
    yield from bucket.images()
    for file in bucket.unannotated():
        yield TaggedOutput("rest", (file.folder, unannotated.Unannotated(1, [file])))
        if config.validation.action(Code.IMAGE_UNANNOTATED) is Action.NEGATIVE:
            yield unannotated.as_negative(file, folders)


def _report_unannotated(total: tuple[int, unannotated.Unannotated], ledger: Ledger, folders: ImageFolders) -> list[Any]:
    unannotated.report_unannotated(total[1], folders, ledger)
    return []
