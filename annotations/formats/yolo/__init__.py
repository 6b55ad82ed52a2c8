"""Reads YOLO in Darknet's and Ultralytics' layouts: a text file for each image, with classes by index."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from functools import cache
from itertools import islice
from typing import Any, ClassVar, Self

from boxwright import storage
from boxwright.annotations import listing
from boxwright.annotations.base import DialectParser, refuse_if_unreadable
from boxwright.annotations.formats.yolo import data_file, folders
from boxwright.annotations.formats.yolo.data_file import DATA_SUFFIXES, DataFile, is_data_path, read_data_file
from boxwright.annotations.formats.yolo.labels import LabelReader
from boxwright.annotations.formats.yolo.lines import has_label_lines
from boxwright.annotations.formats.yolo.names import NAMES_FILE, NAMES_OPTION, NOTES_FILE, files_near
from boxwright.annotations.listing import annotation_files, files_below, is_image_name, lies_in, names_in
from boxwright.annotations.naming import stem_key
from boxwright.annotations.orders import ORDER_OPTION
from boxwright.annotations.text import decode_head, filled_lines
from boxwright.schemas.config import Source
from boxwright.schemas.errors import DataError
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Clue, Fragment, Note
from boxwright.schemas.objects import Annotation
from boxwright.schemas.splits import TRAINVAL
from boxwright.schemas.text import quoted

_NOT_LABELS = ("readme.*", "license", "notes", "requirements", "predefined_classes", *data_file.SPLIT_KEYS, TRAINVAL)
_SIDE_FILE = re.compile(rf"(?:{'|'.join(_NOT_LABELS)})\.txt", re.IGNORECASE)
_LINES_SAMPLED = 1000


class YoloParser(DialectParser):
    """Parses the label files, and also the folders and lists of images: an image with no label file is a negative."""

    suffixes = (".txt", *DATA_SUFFIXES)
    options: ClassVar[Mapping[str, Any]] = {
        **DialectParser.options,
        "names": NAMES_OPTION,
        "shape": {"type": "string", "enum": ["box", "outline"]},
        "kpt_shape": {"type": "array", "items": {"type": "integer"}, "minItems": 2, "maxItems": 2},
        "bbox_order": ORDER_OPTION,
    }
    keeps_unlisted = True

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.by_data_file = is_data_path(source.annotations)
        near = [[source.annotations]] if self.by_data_file else []
        if not (source.options.get("names") and source.split):
            near += files_near(self.root)
        data_path = next((path for group in near for path in group if is_data_path(path)), None)
        self.data = read_data_file(data_path, self.encoding) if data_path else DataFile()
        self.declares_splits = bool(self.data.parts)
        self.labels = LabelReader(source, self.root, self.data, near)
        self.lists = sorted({part.path for part in self.data.parts if not storage.is_folder(part.path)})
        if self.by_data_file:
            named = [part.path for part in self.data.parts if part.path not in self.lists]
            self.image_folders = folders.within_images_folder(named, source.images)
        else:
            self.image_folders = folders.background_folders(self.root, source.images)
        self._stem_prefixes: dict[str, str | None] = {}

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        if path.lower().endswith(DATA_SUFFIXES):
            keys = data_file.keys_in(path, decode_head(head))
            return bool(keys & {"names", "nc"} and keys.intersection(data_file.SPLIT_KEYS))
        return has_label_lines(head)

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return bool(name == NOTES_FILE or NAMES_FILE.fullmatch(name) or _SIDE_FILE.fullmatch(name))

    @classmethod
    def images_folder(cls, annotations: str, options: Mapping[str, Any]) -> str | None:
        if not is_data_path(annotations):
            twin = folders.images_for(root := listing.annotation_root(annotations))
            return None if twin == root else twin
        dataset, places = storage.parent(annotations), set()
        for path, _ in read_data_file(annotations, options.get("encoding")).parts:
            if storage.is_folder(path):
                places.add(path)
                continue
            with refuse_if_unreadable(path):
                sample = islice(folders.listed_images(path, dataset, options.get("encoding")), _LINES_SAMPLED)
                listed = filter(storage.is_folder, set(map(storage.parent, sample)))
                # The rest of the list may name any other folder of the dataset.
                places.update(dataset if lies_in(dataset, folder) else folder for folder in listed)
        return listing.common_folder(places) if places else dataset

    def files(self) -> Iterator[str]:
        found = False
        for path in self._label_files():
            if path not in self.lists and (not self.is_side_file(storage.name(path)) or folders.has_image(path)):
                found = True
                yield path
        if not found:  # Every image would pass for a negative.
            absent = f" It names {quoted(self.data.absent[0])}, which is not there." if self.data.absent else ""
            raise DataError(
                f"No YOLO label files were found for {self.source.annotations}.{absent} "
                "They belong beside the images, or at the same path with `labels` in place of `images`. "
                "Where they lie elsewhere, give their folder as the annotations."
            )
        yield from self.image_folders
        yield from self.lists

    def parse(self, path: str) -> Iterator[Fragment]:
        if path in self.image_folders:
            if self.by_data_file and not any(annotation_files(folders.labels_for(path), (".txt",))):
                yield Note(f"{self.relative(path)} has no label files.")
            yield from self._declared(entry.path for _, entry in files_below(path) if is_image_name(entry.path))
        elif path in self.lists:
            with refuse_if_unreadable(path):
                images = folders.listed_images(path, storage.parent(self.data.path), self.encoding)
                yield from self._declared(filter(self._in_scope, images), path)
        else:
            yield from super().parse(path)

    def settled(self, clues: Counter[Clue]) -> Self:
        parser = copy(self)
        with refuse_if_unreadable(self.source.annotations):
            parser.labels = self.labels.settled(clues)
        return parser

    def summary(self) -> Iterator[Fragment]:
        yield from self.labels.summary()
        for written in self.data.absent if self.by_data_file else ():
            yield Note(f"{storage.name(self.data.path)} names {quoted(written)}, which is not there.")

    def stem(self, path: str) -> str:
        """Returns the path of the file's image below the images folder, if the two are paired by place."""
        folder, _, name = path.rpartition("/")
        if folder not in self._stem_prefixes:
            self._stem_prefixes[folder] = storage.below(self.source.images, folders.images_for(folder) + "/")
        prefix = self._stem_prefixes[folder]
        return super().stem(path) if prefix is None else prefix + name.rpartition(".")[0]

    def read(self, text: str, path: str) -> Iterator[Fragment]:
        if is_image_name(next(filled_lines(text), (0, ""))[1]) and not folders.has_image(path):
            yield Note(f"{self.relative(path)} lists images, and was not read as labels.")
        else:
            yield from self.labels.read(text, storage.parent(path), self.stem(path))

    def _label_files(self) -> Iterator[str]:
        if not self.by_data_file:
            yield from annotation_files(self.source.annotations, (".txt",))
            return
        walked = sorted(set(map(folders.labels_for, self.image_folders)))
        for folder in walked:
            yield from annotation_files(folder, (".txt",))
        stems: dict[str, set[str]] = defaultdict(set)
        for path in self.lists:
            with refuse_if_unreadable(path):
                for image in folders.listed_images(path, self.root, self.encoding):
                    stems[storage.parent(image)].add(stem_key(image))
        for images, wanted in stems.items():
            folder = folders.labels_for(images)
            if not any(lies_in(other, folder) for other in walked):
                paths = annotation_files(storage.join(folder, "*"), (".txt",))
                yield from (path for path in paths if stem_key(path[:-4]) in wanted)

    def _in_scope(self, image: str) -> bool:
        return self.by_data_file or any(lies_in(folder, image) for folder in self.image_folders)

    def _declared(self, images: Iterable[str], list_file: str | None = None) -> Iterator[Annotation]:
        """Yields an annotation with no boxes for each image, which merges with its label file's."""
        suffixes: dict[str, str] = {}
        is_folder = cache(storage.is_folder)
        has_images = cache(lambda folder: any(map(is_image_name, names_in(folder).files)))
        for image in filter(self._is_selected, images):
            name = storage.below(self.source.images, image) or image
            stem, suffix = posixpath.splitext(name)
            if list_file and not is_folder(storage.parent(image)):  # Then neither were its labels read.
                yield Annotation(name, fault=Fault(Code.IMAGE_MISSING, f"The folder of {quoted(name)} is not there."))
            elif list_file and not has_images(storage.parent(image)):  # CVAT exports none unless it is asked to.
                name = storage.name(name)
            if suffixes.setdefault(stem, suffix) != suffix:
                both = (stem + suffixes[stem], name)
                problem = f"{quoted(both[0])} and {quoted(both[1])} would share one label file."
                fault = Fault(Code.IMAGE_AMBIGUOUS, problem, "Rename or remove one of them.")
                yield from (Annotation(twin, fault=fault) for twin in both)
            # Trainers insist on a `val`, so a set that has none names its training images twice: the first counts.
            splits = (split for path, split in self.data.parts if lies_in(path, list_file or image))
            yield Annotation(name, split=next(splits, None), presumed=True)

    def _is_selected(self, image: str) -> bool:
        """Returns whether a glob, or a single label file, would take this image's labels if it had any."""
        if self.by_data_file or self.source.annotations == self.root:
            return True
        stem = posixpath.splitext(storage.below(self.image_folders[0], image) or "")[0]
        return listing.selects(self.source.annotations, self.root, f"{stem}.txt")
