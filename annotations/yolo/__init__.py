"""YOLO, in Darknet's and Ultralytics' layouts: one text file an image, in fractions, with classes by index."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, ClassVar

from boxwright.annotations.base import FilePerImageParser, refusing
from boxwright.annotations.boxes import BOXES_ONLY
from boxwright.annotations.listing import (
    IMAGE_SUFFIXES,
    annotation_files,
    annotation_root,
    files_below,
    is_image_name,
    selects,
)
from boxwright.annotations.naming import split_in
from boxwright.annotations.text import filled_lines, glimpse
from boxwright.annotations.yolo import data_file
from boxwright.annotations.yolo.data_file import DATA_SUFFIXES, NAMES_FILE, DataFile
from boxwright.annotations.yolo.folders import images_for, labels_for, listed_images
from boxwright.annotations.yolo.lines import box_of, is_label_line, words_of
from boxwright.schemas import storage
from boxwright.schemas.config import Source
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import ClassIds, Fragment, Note
from boxwright.schemas.objects import Annotation
from boxwright.schemas.text import quoted

_SIDE_FILE = re.compile(r"(?:readme.*|license|notes|requirements|train|val|valid|test|trainval)\.txt", re.IGNORECASE)
_LINES_SAMPLED = 1000


class YoloParser(FilePerImageParser):
    """Beside the label files, its tasks are the folders and lists of images: an image with no file is a negative."""

    suffixes = (".txt", *DATA_SUFFIXES)
    options: ClassVar[Mapping[str, Any]] = {
        **FilePerImageParser.options,
        "names": {
            "type": ["array", "object", "string"],
            "items": {"type": "string"},
            "additionalProperties": {"type": "string"},
        },
    }

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.by_data_file = _is_data_path(source.annotations)
        near = [source.annotations] if self.by_data_file else []
        near += [] if near and "names" in source.options else data_file.files_near(self.root)
        data_path = next(filter(_is_data_path, near), None)
        self.data = data_file.read_data_file(data_path, self.encoding) if data_path else DataFile()
        self.names, self.names_file = self._names(near)
        self.lists = [part.path for part in self.data.parts if not storage.is_folder(part.path)]
        self.image_folders = self._image_folders()
        self._stem_prefixes: dict[str, str | None] = {}

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        if path.lower().endswith(DATA_SUFFIXES):
            return data_file.is_data_file(head)
        return any(is_label_line(line) for _, line in islice(filled_lines(glimpse(head)), 3))

    @classmethod
    def is_side_file(cls, name: str) -> bool:
        return bool(NAMES_FILE.fullmatch(name) or _SIDE_FILE.fullmatch(name))

    @classmethod
    def images_folder(cls, annotations: str, options: Mapping[str, Any]) -> str | None:
        if not _is_data_path(annotations):
            twin = images_for(root := annotation_root(annotations))
            return None if twin == root else twin
        dataset, folders = storage.parent(annotations), set()
        for path, _ in data_file.read_data_file(annotations, options.get("encoding")).parts:
            if storage.is_folder(path):
                folders.add(path)
            else:
                with refusing(path):
                    sample = islice(listed_images(path, dataset, options.get("encoding")), _LINES_SAMPLED)
                    folders |= set(filter(storage.is_folder, set(map(storage.parent, sample))))
                folders |= {dataset} if any(storage.below(dataset, folder) for folder in folders) else set()
        return "/".join(posixpath.commonprefix([folder.split("/") for folder in folders])) or dataset

    def files(self) -> Iterator[str]:
        found = False
        for path in self._label_files():
            name = storage.name(path)
            if path not in self.lists and not (self.is_side_file(name) and not _has_image(path)):
                found = True
                yield path
        if not found:  # Every image would pass for a negative.
            absent = f" It names {quoted(self.data.absent[0])}, which is not there." if self.data.absent else ""
            raise DataError(
                f"No YOLO label files were found for {self.source.annotations}.{absent} "
                "They belong beside the images, or at the same path with `labels` in place of `images`."
            )
        yield from self.image_folders
        yield from dict.fromkeys(self.lists)

    def parse(self, path: str) -> Iterator[Fragment]:
        if path in self.image_folders:
            yield from self._about_dataset()
            yield from self._declared(entry.path for _, entry in files_below(path) if is_image_name(entry.path))
        elif path in self.lists:
            yield from self._about_dataset()
            splits = [part.split for part in self.data.parts if part.path == path]
            with refusing(path):
                images = listed_images(path, storage.parent(self.data.path), self.encoding)
                yield from self._declared(filter(self._in_scope, images), _without_repeat_of_train(splits))
        else:
            yield from super().parse(path)

    def stem(self, path: str) -> str:
        """Its image's path below the images folder, if the two are paired by place."""
        folder = storage.parent(path)
        if folder not in self._stem_prefixes:
            self._stem_prefixes[folder] = storage.below(self.source.images, images_for(folder) + "/")
        prefix = self._stem_prefixes[folder]
        return super().stem(path) if prefix is None else prefix + posixpath.splitext(storage.name(path))[0]

    def read(self, text: str, stem: str) -> Iterator[Fragment]:
        lines = [(at, words_of(line)) for at, line in filled_lines(text) if not line.startswith("#")]
        if any(len(words) > 6 for _, words in lines):
            yield BOXES_ONLY
        boxes = (box_of(words, at, self.names, keypoints=self.data.has_keypoints) for at, words in lines)
        yield Annotation(boxes=tuple(boxes), stem=stem)

    def _names(self, near: list[str]) -> tuple[dict[int, str], str | None]:
        given = self.source.options.get("names")
        if isinstance(given, str):
            folders = (self.root, storage.parent(self.root), storage.parent(storage.parent(self.root)))
            near = [path for folder in folders if storage.stat(path := storage.absolute(given, folder))]
            if not near:
                raise ConfigError(f"The option `names` is {quoted(given)}, and there is no such file. Check the path.")
        elif given is not None:
            return data_file.numbered(given), None
        found = ((data_file.read_names(path, self.encoding), path) for path in near)
        return next(((names, path) for names, path in found if names), ({}, None))

    def _image_folders(self) -> list[str]:
        """The folders whose every image belongs to this source."""
        images = self.source.images
        if self.by_data_file:
            named = {part.path for part in self.data.parts if part.path not in self.lists}
            folders = {images if storage.below(folder, images) else folder for folder in named}
            return sorted(folder for folder in folders if not any(storage.below(other, folder) for other in folders))
        namesake = storage.join(images, storage.name(self.root))
        for folder in (images_for(self.root), namesake):
            if (folder == images or storage.below(images, folder)) and _holds_images(folder):
                return [folder]
        # With labels/train and labels/val over one folder of images, an image of the one is no negative of the other.
        split = split_in(storage.name(self.root))
        return [images] if split in (None, split_in("/".join(images.split("/")[-2:]))) else []

    def _label_files(self) -> Iterator[str]:
        if not self.by_data_file:
            yield from annotation_files(self.source.annotations, (".txt",))
            return
        folders = sorted(set(map(labels_for, self.image_folders)))
        for folder in folders:
            yield from annotation_files(folder, (".txt",))
        stems: dict[str, set[str]] = {}
        for path in self.lists:
            with refusing(path):
                for image in listed_images(path, self.root, self.encoding):
                    stems.setdefault(storage.parent(image), set()).add(posixpath.splitext(storage.name(image))[0])
        for images, wanted in stems.items():
            folder = labels_for(images)
            if storage.below(self.source.images, images + "/") is not None and not _lies_in(folders, folder + "/"):
                names = (name for name in storage.children(folder).files if name.lower().endswith(".txt"))
                yield from (storage.join(folder, name) for name in names if name[:-4] in wanted)

    def _in_scope(self, image: str) -> bool:
        return self.by_data_file or _lies_in(self.image_folders, image)

    def _declared(self, images: Iterable[str], splits: list[str] | None = None) -> Iterator[Annotation]:
        """An annotation with no boxes for each image, which merges with its label file's."""
        suffixes: dict[str, str] = {}
        for image in images:
            name = storage.below(self.source.images, image) or image
            stem, suffix = posixpath.splitext(name)
            if not (self.by_data_file or self._selected(image)):
                continue
            if suffixes.setdefault(stem, suffix) != suffix:
                both = (stem + suffixes[stem], name)
                problem = f"{quoted(both[0])} and {quoted(both[1])} would share one label file."
                fault = Fault(Code.IMAGE_AMBIGUOUS, problem, "Rename or remove one of them.")
                yield from (Annotation(twin, fault=fault) for twin in both)
            own = splits or _without_repeat_of_train([s for path, s in self.data.parts if storage.below(path, image)])
            yield from (Annotation(name, split=split) for split in own or [None])

    def _selected(self, image: str) -> bool:
        """Whether a glob, or a single label file, would take this image's labels if it had any."""
        if self.source.annotations == self.root:
            return True
        stem = posixpath.splitext(storage.below(self.image_folders[0], image) or "")[0]
        return selects(self.source.annotations, self.root, f"{stem}.txt")

    def _about_dataset(self) -> Iterator[Fragment]:
        if self.names:
            by_name = {name: index + 1 for index, name in sorted(self.names.items(), reverse=True)}
            yield ClassIds(tuple(sorted(by_name.items(), key=lambda pair: pair[1])))
        if self.names_file and self.names_file != self.source.annotations:
            yield Note(f"The class names are those in {self.names_file}.")
        for written in self.data.absent if self.by_data_file else ():
            yield Note(f"{storage.name(self.data.path)} names {quoted(written)}, which is not there.")


def _is_data_path(path: str) -> bool:
    return path.lower().endswith(DATA_SUFFIXES) and storage.stat(path) is not None


def _lies_in(folders: Iterable[str], path: str) -> bool:
    return any(storage.below(folder, path) is not None for folder in folders)


def _has_image(label_file: str) -> bool:
    """An image may well be called test.jpg."""
    stem = storage.join(images_for(storage.parent(label_file)), storage.name(label_file)[:-4])
    return any(storage.stat(stem + suffix) for suffix in IMAGE_SUFFIXES)


def _holds_images(folder: str) -> bool:
    return any(is_image_name(name) for name, _ in files_below(folder))


def _without_repeat_of_train(splits: list[str]) -> list[str]:
    """Trainers insist on a `val`, so a set that has none names its training images twice."""
    return ["train"] if "train" in splits else splits[:1]
