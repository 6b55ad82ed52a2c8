"""Reads a source's label files, each with the class names that apply to its folder."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import copy
from itertools import chain
from typing import Self

from boxwright import storage
from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.boxes import BoxReader
from boxwright.annotations.formats.yolo.classes import MAX_NUMBERED_CLASSES, ClassList, no_names, numbered
from boxwright.annotations.formats.yolo.clues import crossing_clues, line_clues
from boxwright.annotations.formats.yolo.data_file import DataFile, is_data_path, read_data_file
from boxwright.annotations.formats.yolo.dialect import Dialect, settle_dialect
from boxwright.annotations.formats.yolo.lines import box_of, lines_in
from boxwright.annotations.formats.yolo.names import (
    disagreement,
    files_above,
    files_in,
    files_near,
    named_file,
    nearest_names,
    read_names,
)
from boxwright.annotations.formats.yolo.pose import AT_ORIGIN, Pose, declared_pose, keypoint_clues, settle_pose
from boxwright.schemas.config import Source
from boxwright.schemas.fragments import Clue, Clues, Fragment, HasShapes, Note
from boxwright.schemas.objects import Annotation
from boxwright.schemas.text import counted

_INDEX_IN = "index in "  # Starts the clue that an index is used. The path of its list of names follows.


class LabelReader:
    """Reads label files. `near` holds the groups of files that may name the classes, the nearest first."""

    def __init__(self, source: Source, root: str, data: DataFile, near: list[list[str]]) -> None:
        self._options, self._root, self._data = source.options, root, data
        self._encoding: str | None = source.options.get("encoding")
        given = source.options.get("names")
        near = [[named_file(given, root)]] if isinstance(given, str) else near
        self._classes = ClassList("", numbered(given))
        if not self._classes.names:
            self._classes = nearest_names(chain(near, files_above(root)), self._encoding) or ClassList()
        self._by_folder: dict[str, ClassList] = {}
        self._dialect: Dialect | None = None
        self._settled_lists: dict[str, ClassList] = {}
        self._boxes, self._reads_keypoints = BoxReader(include=source.include), "keypoints" in source.include
        self._pose = self._declared_pose(source, near) if self._reads_keypoints else None
        self._has_pairs_at_origin = False

    def read(self, text: str, folder: str, stem: str) -> Iterator[Fragment]:
        """Yields the file's boxes. Before `settled`, it yields clues, and boxes only if no dialect changes them."""
        lines, classes = list(lines_in(text)), self._classes_for(folder)
        if self._dialect is None:
            clues: list[Clue] = [
                (_INDEX_IN + classes.path, index) for line in lines if (index := line.class_index) is not None
            ]
            in_doubt = bool(clues) and (classes.has_blank_lines or not classes.names)
            in_doubt |= "bbox_order" in self._options or any(len(line.values) > 4 for line in lines)
            for line in lines:
                clues += line_clues(line.numbers, line.values) if line.numbers else ()
                clues += crossing_clues(line.numbers) if self._boxes.include and line.numbers else ()
                clues += keypoint_clues(line.numbers, line.values) if self._reads_keypoints and line.numbers else ()
            yield Clues(Counter(clues), waits=in_doubt)
            if in_doubt:
                return
        names, dialect = self._settled_lists.get(classes.path, classes).names, self._dialect or Dialect()
        boxes = tuple(box_of(line, names, dialect, self._boxes, self._pose) for line in lines)
        yield Annotation(boxes=boxes, stem=stem)

    def settled(self, clues: Counter[Clue]) -> Self:
        used: dict[str, set[int]] = defaultdict(set)
        for kind, index in clues:
            if kind.startswith(_INDEX_IN):
                used[kind.removeprefix(_INDEX_IN)].add(int(index))
        reader = copy(self)
        has_keypoints = bool(self._pose) or "kpt_shape" in self._data.pose or "kpt_shape" in self._options
        reader._dialect = settle_dialect(clues, self._options, self._boxes.include, has_keypoints=has_keypoints)
        if self._reads_keypoints:
            reader._pose = pose = settle_pose(clues, self._pose, reader._dialect.with_keypoints)
            reader._has_pairs_at_origin = bool(pose and pose.width == 2 and clues[AT_ORIGIN, 4 + pose.length])
        reader._settled_lists = {
            path: self._settled_list(path, used[path]) for path in sorted(used or [self._classes.path])
        }
        return reader

    def summary(self) -> Iterator[Fragment]:
        if self._dialect and self._dialect.kinds:
            yield HasShapes(self._dialect.kinds)
        if self._pose and not self._pose.is_declared:
            keypoints = counted(len(self._pose.skeleton.names), "keypoint")
            yield Note(f"With no kpt_shape, the lines were read as {keypoints} of {self._pose.width} values each.")
        if self._has_pairs_at_origin:
            yield Note("Keypoints at 0, 0 count as labelled, as in Ultralytics. Write -1 -1 for one that is not.")
        for classes in self._settled_lists.values():
            if classes.names:
                yield classes.ids()
            if classes.path and "names" not in self._options and classes.path != self._data.path:
                yield Note(f"The class names are those in {storage.name(classes.path)}.")
        count, named = self._data.class_count, len(self._classes.names)
        if count and "names" not in self._options and not self._classes.has_blank_lines and count != named:
            outcome = f"and {named} are named" if named else "and none is named, so each goes by its index"
            yield Note(f"{storage.name(self._data.path)} counts {count} classes, {outcome}.")

    def _declared_pose(self, source: Source, near: list[list[str]]) -> Pose | None:
        """Returns the layout in the option or the data file, also where options give the classes and the split."""
        if self._options.get("shape") == "outline":
            return None
        data = self._data
        if "kpt_shape" not in data.pose:
            paths = chain.from_iterable(near if data.path else near + files_near(self._root))
            path = next(filter(is_data_path, paths), None)
            data = read_data_file(path, self._encoding) if path else data
        settings = {**data.pose, **self._options}
        with refuse_if_unreadable(data.path or source.annotations):
            return declared_pose(settings) if "kpt_shape" in settings else None

    def _settled_list(self, path: str, used: set[int]) -> ClassList:
        classes = self._classes if path == self._classes.path else read_names(path, self._encoding)
        if classes.names or not used:
            return classes if "names" in self._options and not classes.has_blank_lines else classes.for_indexes(used)
        if count := min(self._data.class_count, MAX_NUMBERED_CLASSES):
            return ClassList("", {index: str(index) for index in range(count)})
        raise no_names(used)

    def _classes_for(self, folder: str) -> ClassList:
        """Returns a folder's classes. labelImg writes a classes.txt into each folder, each in its own order."""
        if "names" in self._options or not storage.below(self._root, folder):
            return self._classes
        if folder not in self._by_folder:
            above, own = self._classes_for(storage.parent(folder)), nearest_names(files_in(folder), self._encoding)
            if own and above is self._classes and self._data.classes.names:  # Trainers go by the data file.
                if any(above.names.get(at) != name and name in above.names.values() for at, name in own.names.items()):
                    raise disagreement([above.path, own.path])
                own = None
            self._by_folder[folder] = own or above
        return self._by_folder[folder]
