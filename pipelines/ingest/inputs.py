"""Lists what a build reads: annotation files, split lists, images, and the other files to account for."""

from collections.abc import Callable, Iterator, Sequence

from boxwright import storage
from boxwright.annotations.base import TextParser
from boxwright.annotations.container import ContainerParser
from boxwright.annotations.listing import annotation_root, files_below, lies_in, listing_once
from boxwright.annotations.outputs import output_names
from boxwright.annotations.parser import Parser
from boxwright.annotations.registry import BUILT, PARSERS
from boxwright.annotations.split_lists import SplitLists, find_split_lists
from boxwright.dataset.own_files import without_own_files
from boxwright.pipelines.ingest import unused
from boxwright.pipelines.ingest.names import ImageFolders, ListedFile, ListLine
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.remedies import about_source
from boxwright.schemas.text import quoted, some

_NEVER_PICTURES = (".json", ".xml", ".txt", ".csv", ".yaml")  # A label file that names itself does not name its image.


class Inputs:
    """Holds each source's parser. It is made before the run, so that a wrong option shows, and then pickled."""

    @listing_once()
    def __init__(self, sources: Sequence[Source], output: str) -> None:
        self.sources, self._output = sources, output
        self.folders = ImageFolders(sources)
        self.roots = [annotation_root(source.annotations) for source in sources]
        self.to_account_for = unused.folders_to_account_for(sources)
        self.parsers: dict[int, Parser] = {}
        self.unreadable: set[str] = set()  # These travel as data, so that such a refusal too leaves a report.
        self.split_lists: list[SplitLists] = []  # The distinct ones.
        self.lists_of: dict[int, int] = {}  # By source, the number of its split lists.
        for index, source in enumerate(sources):
            try:
                with about_source(source.key):
                    self._add_source(index, source)
            except DataError as error:
                self.unreadable.add(str(error))

    def annotation_files(self, source: int) -> Iterator[str]:
        is_input = self._input_filter(self.roots[source])
        with about_source(self.sources[source].key):
            yield from filter(is_input, self.parsers[source].files())

    def image_files(self, folder: int) -> Iterator[ListedFile]:
        if all(
            self._is_whole_in_one_file(source) for source, its in enumerate(self.folders.of_source) if its == folder
        ):
            return
        is_input = self._input_filter(self.folders.paths[folder])
        for relative, entry in files_below(self.folders.paths[folder]):
            may_be_image = entry.size != storage.DEAD_LINK and not relative.lower().endswith(_NEVER_PICTURES)
            if may_be_image and is_input(entry.path):
                yield ListedFile(folder, relative, entry.size, entry.stamp)

    def list_lines(self, lists: int, collector: FindingCollector) -> Iterator[ListLine]:
        found = self.split_lists[lists]
        names = [quoted(storage.name(each.path)) for each in found.lists]
        collector.census.notes.add(f"The splits are from {some(names)}.")
        with about_source(next(self.sources[source].key for source, its in self.lists_of.items() if its == lists)):
            for each in found.lists:
                file = storage.name(each.path)
                yield from (ListLine(lists, name, each.split, file) for name in each.names(found.encoding))

    def possible_labels(self, folder: int, collector: FindingCollector) -> Iterator[str]:
        path = self.to_account_for[folder]
        others = without_own_files(path, unused.possible_labels(path, self.sources, collector))
        return filter(self._input_filter(path), others)

    def _add_source(self, index: int, source: Source) -> None:
        if source.format == BUILT and storage.real(self.roots[index]) == storage.real(self._output):
            raise ConfigError(f"The dataset in {self._output} is both a source and the output. Choose another output.")
        parser = PARSERS[source.format](source)
        if isinstance(parser, TextParser) and not parser.declares_splits and (lists := find_split_lists(source)):
            lists = lists._replace(complete=lists.complete and not parser.keeps_unlisted)
            if lists not in self.split_lists:
                self.split_lists.append(lists)
            self.lists_of[index] = self.split_lists.index(lists)
        self.parsers[index] = parser

    def _is_whole_in_one_file(self, index: int) -> bool:
        """Tells whether a file of records was given alone. Its folder may be anything, such as all downloads."""
        parser, source = self.parsers.get(index), self.sources[index]
        is_alone = source.found_in == source.annotations != self.roots[index]
        return is_alone and isinstance(parser, ContainerParser) and not parser.needs_image_files

    def _input_filter(self, folder: str) -> Callable[[str], bool]:
        """Returns a test that fails for the split lists, and for what the last build wrote in a plug-in's format."""
        lists = {each.path for found in self.split_lists for each in found.lists}
        real_folder, real_output = storage.real(folder), storage.real(self._output)
        names = output_names(self._output) if lies_in(real_folder, real_output) else ()
        ours = tuple(storage.join(folder + real_output[len(real_folder) :], name, "") for name in names)
        return lambda path: path not in lists and not path.startswith(ours)
