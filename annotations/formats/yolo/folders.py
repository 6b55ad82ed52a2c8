"""Pairs a YOLO label file with its image: beside it, or at the same path with `labels` for `images`."""

import posixpath
from collections.abc import Iterator
from functools import cache

from boxwright import storage
from boxwright.annotations.formats.yolo.data_file import path_endings
from boxwright.annotations.listing import IMAGE_SUFFIXES, files_below, is_image_name, lies_in
from boxwright.annotations.naming import same_split_folder, split_in
from boxwright.annotations.text import read_list

_LABELS = ("labels", "Labels", "LABELS")
_IMAGES = ("images", "Images", "IMAGES", "JPEGImages")


def labels_for(images: str) -> str:
    return _counterpart(images, _IMAGES, _LABELS) or images


def images_for(labels: str) -> str:
    return _counterpart(labels, _LABELS, _IMAGES) or labels


def has_image(label_file: str) -> bool:
    stem = storage.join(images_for(storage.parent(label_file)), storage.name(label_file).rpartition(".")[0])
    return any(storage.stat(stem + suffix) for suffix in IMAGE_SUFFIXES)


def background_folders(labels: str, images: str) -> list[str]:
    """Returns the part of the images folder, if any, in which an image with no label file is a negative."""
    for folder in (images_for(labels), storage.join(images, storage.name(labels))):
        if lies_in(images, folder) and any(is_image_name(name) for name, _ in files_below(folder)):
            return [folder]
    # With labels/train and labels/val over one folder of images, an image of the one is no negative of the other.
    split = split_in(storage.name(labels))
    return [images] if lies_in(labels, images) or split in (None, split_in("/".join(images.split("/")[-2:]))) else []


def within_images_folder(named: list[str], images: str) -> list[str]:
    """Returns a data file's folders, cut down to the images folder where they overlap it. None lies in another."""
    inside = {images if lies_in(folder, images) else folder for folder in named}
    kept = {folder for folder in inside if lies_in(images, folder)} or inside
    return sorted(folder for folder in kept if not any(storage.below(other, folder) for other in kept))


def listed_images(list_file: str, dataset: str, encoding: str | None) -> Iterator[str]:
    """Yields the paths in a list such as train.txt, moved to where their folders are now."""
    bases = (storage.parent(list_file), dataset)

    @cache
    def moved(folder: str) -> str:
        near = [storage.join(base, tail) for tail in path_endings(folder) for base in bases]
        named = [folder] if storage.is_absolute(folder) and not any(map(storage.store_of, (folder, dataset))) else []
        bare = [storage.join(dataset, "images"), dataset] if folder in ("", ".") else []
        return next(filter(storage.is_folder, near + named + bare), storage.join(dataset, *path_endings(folder)[:1]))

    for line in read_list(list_file, encoding):
        folder, name = posixpath.split(line.replace("\\", "/"))
        yield storage.join(moved(folder), name)


def _counterpart(folder: str, ours: tuple[str, ...], theirs: tuple[str, ...]) -> str | None:
    parts = folder.split("/")
    last = max((index for index, part in enumerate(parts) if part in ours), default=None)
    twins = [] if last is None else ["/".join([*parts[:last], name, *parts[last + 1 :]]) for name in theirs]
    return next(filter(storage.is_folder, twins), None) or next(filter(None, map(same_split_folder, twins)), None)
