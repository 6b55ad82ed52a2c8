"""Finds the folder that holds a source's images, by looking for a few that its annotations name."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain

from boxwright import storage
from boxwright.annotations import naming
from boxwright.annotations.detect.find import Find
from boxwright.annotations.listing import annotation_root, common_folder, is_image_name, lies_in, names_in
from boxwright.annotations.naming import base_name, split_in, stem_key, suggests_annotations, suggests_images
from boxwright.annotations.tree import folders_below
from boxwright.schemas.errors import ConfigError, StorageError
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import setting

_LEVELS_OUTSIDE = 2  # Deeper down, a file of the same name is likely another dataset's.
_MAX_OFFERS = 3


class ImageSearch:
    """Searches for the images of one find in `dataset`. `sample` holds a few of its annotations.

    `archives` are the top folders of the dataset's archives that are searched too.
    """

    def __init__(self, find: Find, dataset: str, sample: list[Annotation], archives: Sequence[str] = ()) -> None:
        self.find, self.archives = find, archives
        self.root, self.top = annotation_root(find.path), annotation_root(dataset)
        self.split = split_in(storage.below(self.top, find.path) or storage.name(find.path))
        self.stems = {stem_key(name) for annotation in sample for name in (annotation.name, annotation.stem) if name}
        # A name inside a file for one image may be stale, so it counts only where it has the file's own stem.
        self.names = {
            base_name(each.name)
            for each in sample
            if each.name and is_image_name(each.name) and stem_key(each.stem or each.name) == stem_key(each.name)
        }
        self._with_exact_names: set[str] = set()
        self.named_folders = {naming.folder_name(annotation.name) for annotation in sample if annotation.name}
        self.embedded = any(annotation.embedded for annotation in sample)

    def folder(self) -> str:
        near = guess = None
        for area in self._areas():
            if not (stems_in := self._stems_by_folder(area)):
                continue
            best = self._best(stems_in, area)
            if stems_in[best]:
                self._refuse_masks(best, stems_in)
                found = _kept_in_archive(best, self._with_siblings(self._widened(best, stems_in), stems_in))
                # Further out, a folder may have the very names, where this one has only their stems.
                is_sure = best in self._with_exact_names or best == storage.parent(self.find.example)
                if is_sure or not (self.names or naming.suggests_masks(storage.name(best))):
                    return found
                near = near or found
            elif lies_in(self.top, area) or suggests_images(storage.name(best)) or not self.stems:
                guess = guess or _kept_in_archive(best, self._widened(best, stems_in))
        if near or guess or self.embedded:
            return near or guess or self.root
        raise ConfigError(
            f"The images of {storage.as_typed(self.find.path)} were not found near it. "
            f"Name their folder with --images or `images`.{self._offers()}"
        )

    def within(self, given: str) -> str:
        """Returns the given folder, or its subfolder for this split if another has images of the same names."""
        own = [name for name in names_in(given).folders if self.split and split_in(name) == self.split]
        if len(own) != 1:
            return given
        subfolder = storage.join(given, own[0])
        inside = {lies_in(subfolder, folder) for folder, found in self._stems_by_folder(given).items() if found}
        return subfolder if inside == {True, False} else given

    def _areas(self) -> list[str]:
        """Returns where to search, the nearest first. What lies around an archive is most often other downloads."""
        around = [self.top] if self.embedded else naming.folders_up(self.top)
        if not storage.archive_of(self.root):
            return around
        own = storage.store_of(self.root)
        return [area for area in around if lies_in(own, area)] or [own, self.top]

    def _offers(self) -> str:
        """Returns settings for the places nearby that were not searched: archives, and folders beside one."""
        own, places = storage.archive_of(self.root), []
        for folder in [storage.parent(own)] if own else dict.fromkeys(naming.folders_up(self.top)):
            with suppress(StorageError):
                children = names_in(folder)
                is_inside = not own and folder == self.top
                names = [name for name in children.files if storage.is_archive_name(name)]
                names += children.folders if own else []
                places += [storage.join(folder, name) for name in names if is_inside or suggests_images(name)]
        likely = sorted((place for place in places if place != own), key=self._promise, reverse=True)
        settings = [setting("sources.images", place) for place in likely[:_MAX_OFFERS]]
        return f" If they are there, use {' or '.join(settings)}" if settings else ""

    def _promise(self, place: str) -> tuple[bool, ...]:
        """Returns how likely the place's name makes it that the images are there."""
        name = storage.name(place)
        split = split_in(name)
        return split in (self.split, None), suggests_images(name), not suggests_annotations(name), split is not None

    def _stems_by_folder(self, area: str) -> dict[str, set[str]]:
        """Returns each folder with images, and the sample's stems that it has."""
        stems_in = {}
        outside = storage.below(area, self.top) is not None
        inside = map(folders_below, [area, *self.archives] if area == self.top else [area])
        try:
            for folder, names in folders_below(area, _LEVELS_OUTSIDE) if outside else chain.from_iterable(inside):
                if (images := list(filter(is_image_name, names))) and (not outside or self._belongs(folder, area)):
                    stems_in[folder] = self.stems.intersection(map(stem_key, images))
                    if stems_in[folder] and not self.names.isdisjoint(map(base_name, images)):
                        self._with_exact_names.add(folder)
        except StorageError:
            if not outside:  # Around the dataset, folders may well not be the user's to read.
                raise
        return stems_in

    def _belongs(self, folder: str, area: str) -> bool:
        """Returns whether a folder outside the annotations' own is part of the same dataset."""
        first, _, deeper = (storage.below(area, folder) or "").partition("/")
        if not first or suggests_images(first) or (split_in(first) and not deeper):
            return True
        return suggests_annotations(storage.name(self.top)) and (not deeper or split_in(first) is not None)

    def _best(self, stems_in: Mapping[str, set[str]], area: str) -> str:
        own = storage.parent(self.find.example)

        def fit(folder: str) -> tuple[int, ...]:
            relative = storage.below(area, folder) or ""
            return (
                folder in self._with_exact_names,
                bool(stems_in[folder]),
                self.split is None or split_in(relative) in (self.split, None),
                folder == own,
                not self._is_for_labels(folder),
                len(common_folder([folder, own])),
                suggests_images(relative),
                len(set(folder.split("/")) & set(own.split("/"))),
                len(stems_in[folder]),
            )

        best = max(stems_in, key=fit)
        for rival in stems_in if self.archives else ():  # Downloads often share names, such as 0001.jpg.
            is_as_good = stems_in[rival] & stems_in[best] and fit(rival) == fit(best)
            if is_as_good and storage.archive_of(rival) != storage.archive_of(best):
                choices = " or ".join(setting("sources.images", storage.as_typed(each)) for each in (best, rival))
                raise ConfigError(
                    f"The names in {storage.as_typed(self.find.path)} fit two places. Choose, with {choices}"
                )
        return best

    def _is_for_labels(self, folder: str) -> bool:
        """Returns whether the folder likely holds masks or previews, by its name or its place among the annotations."""
        own = storage.parent(self.find.example)
        fork = common_folder([folder, own])
        path = storage.below(fork, folder) or ""
        among_labels = suggests_annotations(storage.name(fork)) and not suggests_images(path)
        return bool(path) and (naming.suggests_masks(path) or among_labels)

    def _refuse_masks(self, best: str, stems_in: Mapping[str, set[str]]) -> None:
        """Raises ConfigError if only masks have the written names, as when the photos were converted from PNG."""
        rivals = (
            folder for folder, stems in stems_in.items() if stems & stems_in[best] and not self._is_for_labels(folder)
        )
        if self._is_for_labels(best) and (rival := next(rivals, None)):
            raise ConfigError(
                f"The names in {self.find.path} fit {best}, which seems to hold masks, better than {rival}. "
                f"Choose, with {setting('sources.images', rival)} or {setting('sources.images', best)}"
            )

    def _widened(self, found: str, stems_in: Mapping[str, set[str]]) -> str:
        """Returns the folder around `found` that takes in the source's other images, which may lie beside it."""
        fork = common_folder([found, self.root])
        if fork == found:
            return found
        parts = (storage.below(fork, found) or "").split("/")
        for depth, part in enumerate(parts, 1):
            if self.split and split_in(part) == self.split:
                return storage.join(fork, *parts[: depth + any(map(suggests_images, parts[depth : depth + 1]))])
        if suggests_images(parts[0]):
            return storage.join(fork, parts[0])
        scope = fork if lies_in(self.top, fork) else storage.join(fork, parts[0])
        return common_folder([folder for folder in stems_in if lies_in(scope, folder)])

    def _with_siblings(self, folder: str, stems_in: Mapping[str, set[str]]) -> str:
        """Returns the parent if images lie beside the folder too, as in images_2, or train2017 for LVIS's val."""
        parent = storage.parent(folder)

        def is_part(sibling: str) -> bool:
            name = storage.name(sibling)
            alike = naming.named_alike(name, storage.name(folder)) and self.split in (None, split_in(name))
            # One with namesakes of the folder's images holds masks, or another camera's pictures.
            return name in self.named_folders or (alike and stems_in[sibling].isdisjoint(stems_in.get(folder, ())))

        siblings = (other for other, found in stems_in.items() if found and storage.parent(other) == parent)
        return parent if any(other != folder and is_part(other) for other in siblings) else folder


def _kept_in_archive(found: str, widened: str) -> str:
    """Returns `widened`, but no more than the archive that `found` is in: listing a folder opens no archive."""
    return widened if storage.archive_of(widened) == storage.archive_of(found) else storage.store_of(found)
