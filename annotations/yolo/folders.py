"""YOLO pairs a label with its image by place: beside it, or at the same path with `labels` for `images`."""

import posixpath
from collections.abc import Iterator
from functools import cache

from boxwright.annotations.text import read_list
from boxwright.annotations.yolo.data_file import tails
from boxwright.schemas import storage

_LABELS = ("labels", "Labels")
_IMAGES = ("images", "Images", "JPEGImages")


def labels_for(images: str) -> str:
    return _twin(images, _IMAGES, _LABELS) or images


def images_for(labels: str) -> str:
    return _twin(labels, _LABELS, _IMAGES) or labels


def listed_images(list_file: str, dataset: str, encoding: str | None) -> Iterator[str]:
    """The paths in a list such as train.txt, moved to where their folders are now. As written if nowhere."""
    bases = (storage.parent(list_file), dataset)

    @cache
    def moved(folder: str) -> str:
        near = [storage.join(base, tail) for tail in tails(folder) for base in bases]
        named = [folder] if folder.startswith("/") and not storage.is_remote(dataset) else []
        bare = [storage.join(dataset, "images"), dataset] if folder in ("", ".") else []
        return next(filter(storage.is_folder, near + named + bare), folder)

    for line in read_list(list_file, encoding):
        folder, name = posixpath.split(line.replace("\\", "/"))
        yield storage.join(moved(folder), name)


def _twin(folder: str, ours: tuple[str, ...], theirs: tuple[str, ...]) -> str | None:
    parts = folder.split("/")
    last = max((index for index, part in enumerate(parts) if part in ours), default=None)
    twins = () if last is None else ("/".join([*parts[:last], name, *parts[last + 1 :]]) for name in theirs)
    return next(filter(storage.is_folder, twins), None)
