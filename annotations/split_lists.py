"""Finds the files that list a split's images, such as ImageSets/Main/val.txt. They serve every format alike."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, combinations
from typing import NamedTuple

from boxwright import storage
from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.listing import IMAGE_SUFFIXES, annotation_root, is_clutter, names_in
from boxwright.annotations.naming import (
    fold_path,
    folders_up,
    split_in,
    stem_key,
    suggests_annotations,
    suggests_images,
)
from boxwright.annotations.registry import PARSERS, format_of_file
from boxwright.annotations.text import decode_head, filled_lines, read_head, read_list
from boxwright.annotations.tree import folders_below
from boxwright.schemas.config import Source
from boxwright.schemas.errors import StorageError
from boxwright.schemas.splits import TEST, TRAIN, TRAINVAL, VAL, Where, spellings

SUFFIXES = (".txt", ".csv", ".lst", ".list")

_USUAL, _SPARE = spellings(Where.LIST), spellings(Where.SPARE_LIST)
_NO_SPLIT = "default"  # CVAT's name for images in no subset.
_FOLDER_OF_LISTS = re.compile(r"image_?sets?|splits?|lists?", re.IGNORECASE)
_SUFFIX = "|".join(map(re.escape, (*IMAGE_SUFFIXES, ".xml", ".json", ".txt")))
_FIRST_FILE = re.compile(rf'"?(.*?)(?:{_SUFFIX})(?=["\s,;]|$)', re.IGNORECASE)
_MARKS = re.compile(r"(?:[\s,;]+-?\d+)+$")  # VOC's 1 or -1 after each name, or a class's number.
_HEADER = re.compile(r"(?:image|img|file)?[ _]?(?:id|name|path|file)?s?(?<=..)", re.IGNORECASE)
_MAX_LISTS = 500


class SplitList(NamedTuple):
    path: str
    split: str  # As written.
    marked: bool = False  # Numbers follow each name, and are no part of it.

    def names(self, encoding: str | None) -> Iterator[str]:
        """Yields each line's path or stem, without its extension."""
        with refuse_if_unreadable(self.path):
            yield from filter(None, map(self._name, read_list(self.path, encoding)))

    def first_names(self) -> list[str]:
        lines = filled_lines(decode_head(read_head(self.path)))
        return [name for _, line in lines if (name := self._name(line))]

    def first_stems(self) -> set[str]:
        return set(map(stem_key, self.first_names()))

    def _name(self, line: str) -> str:
        if self.path.lower().endswith(".csv"):
            cells = [cell.strip(' "') for cell in re.split("[,;\t]", line)]
            line = next(filter(_FIRST_FILE.match, cells), "" if any(map(_HEADER.fullmatch, cells)) else cells[0])
        if file := _FIRST_FILE.match(line):
            return file[1]
        return (_MARKS.sub("", line) if self.marked else line).strip('",;')


class SplitLists(NamedTuple):
    """Holds the split lists of one source."""

    lists: tuple[SplitList, ...]
    complete: bool  # An image that none of them names was left out on purpose.
    encoding: str | None


def find_split_lists(source: Source) -> SplitLists | None:
    """Returns the nearest lists that name some of the source's images, unless its config says otherwise."""
    parser = PARSERS[source.format]
    wanted = "image_sets" in parser.options and source.options.get("image_sets", parser.file_per_image)
    if source.split or not wanted:
        return None
    root = annotation_root(source.annotations)
    known_stems = cache(partial(_stems_in, root, source.images))
    asked = source.options.get("image_sets", False)
    bases = folders_up(root)
    if asked:  # It looks further: the labels may lie anywhere, while the lists are beside the images or at the top.
        bases += *folders_up(source.images), storage.parent(bases[-1])
    for folder in _folders_in(bases):
        lists = _for_this_folder(_lists_in(folder, source.format, known_stems), root)
        if lists and (asked or folder not in bases[1:] or _are_about(root, lists)):
            # With no list for training, the other images are the training set, except by VOC's custom.
            complete = _is_voc_folder(folder) or _has_train(lists)
            return SplitLists(tuple(lists), complete, source.options.get("encoding"))
    return None


def is_named_like_a_list(path: str) -> bool:
    return path.lower().endswith(SUFFIXES) and _split_of(path) is not None


def _folders_in(bases: list[str]) -> Iterator[str]:
    for base in dict.fromkeys(bases):
        with suppress(StorageError):  # A folder above may not be the user's to read.
            for name in filter(_FOLDER_OF_LISTS.fullmatch, names_in(base).folders):
                folder = storage.join(base, name)
                yield from (storage.join(folder, sub) for sub in names_in(folder).folders if sub.lower() == "main")
                yield folder
            yield base


def _lists_in(folder: str, format: str, known_stems: Callable[[], set[str]]) -> list[SplitList]:
    names = (name for name in names_in(folder).files if name.lower().endswith(SUFFIXES) and not is_clutter(name))
    paths = [storage.join(folder, name) for name in names]
    in_voc_folder = _is_voc_folder(folder)

    def readable(candidates: dict[str, str]) -> list[SplitList]:
        if len(candidates) > _MAX_LISTS:  # Those are labels, such as train_0001.txt.
            return []
        lists = [_as_list(path, split, format, known_stems) for path, split in candidates.items()]
        about_others = not in_voc_folder and all(each.first_stems().isdisjoint(known_stems()) for each in lists if each)
        return [] if about_others else list(filter(None, lists))

    lists = readable(_usual(paths))
    if not lists and in_voc_folder:  # CVAT names a list for each subset.
        subsets = (path for path in paths if _stem(path) != "all" and not _is_for_one_class(path))
        lists = [each for each in readable({path: _stem(path) for path in subsets}) if each.split != _NO_SPLIT]
    if not (_has_train(lists) or (lists and in_voc_folder)):  # Such as autosplit_val.txt, or VoTT's for each class.
        known = {split_in(each.split) for each in lists}
        more = readable({path: split for path in paths if (split := _split_of(path)) not in {None, *known} and split})
        # A lone name with a split's word in it is more often a log, or a list of rejects.
        if len({each.split for each in more}) > 1 and _agree(lists + more):
            lists += more
    if any(split_in(each.split) == TRAIN and each.split != TRAINVAL for each in lists):
        lists = [each for each in lists if each.split != TRAINVAL]
    return lists and lists + [SplitList(path, _NO_SPLIT) for path in paths if _stem(path) == _NO_SPLIT]


def _has_train(lists: list[SplitList]) -> bool:
    return any(split_in(each.split) == TRAIN for each in lists)


def _are_about(root: str, lists: list[SplitList]) -> bool:
    """Returns whether lists that lie above the annotations are theirs, and not a neighbouring dataset's."""
    name = storage.name(root)
    is_part_of_parent = suggests_annotations(name) or suggests_images(name) or split_in(name) is not None
    return is_part_of_parent or any(
        f"/{fold_path(name)}/" in f"/{fold_path(line)}" for each in lists for line in each.first_names()
    )


def _usual(paths: list[str]) -> dict[str, str]:
    """Returns the split of each list that has a split's very name. Any other, such as minival, selects from these."""
    usual = {path: _stem(path) for path in paths if _stem(path) in _USUAL}
    if usual and VAL not in map(split_in, usual.values()):
        usual |= {path: VAL for path in paths if _stem(path) in _SPARE}
    return usual


def _as_list(path: str, split: str, format: str, known_stems: Callable[[], set[str]]) -> SplitList | None:
    """Returns None for a file that is empty or holds labels."""
    plain, marked = SplitList(path, split), SplitList(path, split, marked=True)
    if not (stems := plain.first_stems()) or _holds_labels(path, format):
        return None
    # "IMG 1" may be a stem, or a stem with a mark: the files tell.
    has_marks = stems.isdisjoint(marked.first_stems()) and stems.isdisjoint(known_stems())
    return marked if has_marks else plain


def _holds_labels(path: str, format: str) -> bool:
    """A secondary format's file beside another's labels was made from them, as keras-yolo3's is, and tells a split."""
    own = format_of_file(path)
    return own is not None and (own == format or not PARSERS[own].secondary)


def _is_for_one_class(path: str) -> bool:
    lines = [line for _, line in filled_lines(decode_head(storage.read(path, 0, 1024)))][:3]
    named_so = "_" in _stem(path) and _stem(path).rpartition("_")[2] in (*_USUAL, _NO_SPLIT)
    return named_so or all(line.split()[-1] in ("-1", "0", "1") and _MARKS.search(line) for line in lines)


def _agree(lists: list[SplitList]) -> bool:
    """Returns whether no image is in two splits. Otherwise the lists are folds, or each class was split on its own."""
    stems = defaultdict[str, set[str]](set)
    for each in lists:
        if each.split != TRAINVAL:
            stems[each.split].update(each.names("latin-1"))  # They are only compared, so any encoding does.
    return all(one.isdisjoint(other) for one, other in combinations(stems.values(), 2))


def _for_this_folder(lists: list[SplitList], root: str) -> list[SplitList]:
    """Leaves out the lists of other folders: KITTI's test.txt is about testing/, whose frames have training/'s ids."""
    own = next((folder for folder in (root, storage.parent(root)) if split_in(storage.name(folder))), None)
    if own is None or not lists or any(storage.below(own, each.path) for each in lists):
        return lists
    own_split = split_in(storage.name(own))
    elsewhere = set(map(split_in, names_in(storage.parent(own)).folders)) - {own_split}
    tested, others = (
        set(chain.from_iterable(each.first_stems() for each in lists if (split_in(each.split) == TEST) == is_test))
        for is_test in (True, False)
    )
    if own_split != TEST and not tested.isdisjoint(others):
        elsewhere.add(TEST)
    kept = [each for each in lists if split_in(each.split) not in elsewhere - {None}]
    # A list that only repeats the folder's name divides nothing.
    return [] if len(kept) < len(lists) and {split_in(each.split) for each in kept} <= {own_split} else kept


def _stems_in(*folders: str) -> set[str]:
    names = (name for top in folders for _, names in folders_below(top) for name in names)
    return {stem_key(posixpath.splitext(name)[0]) for name in names}


def _is_voc_folder(folder: str) -> bool:
    return folder.lower().endswith("/imagesets/main")


def _split_of(path: str) -> str | None:
    return TRAINVAL if TRAINVAL in _stem(path) else split_in(storage.name(path))


def _stem(path: str) -> str:
    return storage.name(path).rpartition(".")[0].lower()
