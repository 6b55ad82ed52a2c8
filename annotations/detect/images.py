"""Finds the folder that holds a source's images, by looking for a few that its annotations name."""

from collections.abc import Mapping

from boxwright import storage
from boxwright.annotations.detect.kinds import Find
from boxwright.annotations.listing import annotation_root, common_folder, is_image_name, lies_in
from boxwright.annotations.naming import (
    base_name,
    folders_up,
    named_alike,
    names_annotations,
    names_images,
    names_masks,
    split_in,
    stem_key,
)
from boxwright.annotations.tree import Tree
from boxwright.schemas.errors import ConfigError, StorageError
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import setting

_LEVELS_OUTSIDE = 2  # Deeper down, a file of the same name is likely another dataset's.


class ImageSearch:
    """For one find in `dataset`, of whose annotations `sample` holds a few."""

    def __init__(self, tree: Tree, find: Find, dataset: str, sample: list[Annotation]) -> None:
        self.tree, self.find = tree, find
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
        self.named_folders = {_folder_name(annotation.name) for annotation in sample if annotation.name}
        self.embedded = any(annotation.embedded for annotation in sample)

    def folder(self) -> str:
        near = guess = None
        for area in [self.top] if self.embedded else folders_up(self.top):
            if not (holders := self._holders(area)):
                continue
            best = self._best(holders, area)
            if holders[best]:
                self._refuse_masks(best, holders)
                found = self._with_siblings(self._widened(best, holders), holders)
                # Further out, a folder may have the very names, where this one has only their stems.
                is_sure = best in self._with_exact_names or best == storage.parent(self.find.example)
                if is_sure or not (self.names or names_masks(storage.name(best))):
                    return found
                near = near or found
            elif area == self.top or names_images(storage.name(best)) or not self.stems:
                guess = guess or self._widened(best, holders)
        if near or guess or self.embedded:
            return near or guess or self.root
        raise ConfigError(
            f"The images of {self.find.path} were not found near it. Name their folder with --images or `images`."
        )

    def within(self, given: str) -> str:
        """The folder that was given; or its subfolder for this split, if another has images of the same names."""
        own = [name for name in self.tree.children(given).folders if self.split and split_in(name) == self.split]
        if len(own) != 1:
            return given
        subfolder = storage.join(given, own[0])
        inside = {lies_in(subfolder, folder) for folder, found in self._holders(given).items() if found}
        return subfolder if inside == {True, False} else given

    def _holders(self, area: str) -> dict[str, set[str]]:
        """The folders with images, and which of the sample's each has."""
        holders = {}
        outside = storage.below(area, self.top) is not None
        try:
            for folder, names in self.tree.below(area, _LEVELS_OUTSIDE) if outside else self.tree.below(area):
                if (images := list(filter(is_image_name, names))) and (not outside or self._belongs(folder, area)):
                    holders[folder] = self.stems.intersection(map(stem_key, images))
                    if holders[folder] and not self.names.isdisjoint(map(base_name, images)):
                        self._with_exact_names.add(folder)
        except StorageError:
            if not outside:  # Around the dataset, folders may well not be the user's to read.
                raise
        return holders

    def _belongs(self, folder: str, area: str) -> bool:
        """Whether a folder outside the annotations' own is part of the same dataset, not of a neighbouring one."""
        first, _, deeper = (storage.below(area, folder) or "").partition("/")
        if not first or names_images(first) or (split_in(first) and not deeper):
            return True
        return names_annotations(storage.name(self.top)) and (not deeper or split_in(first) is not None)

    def _best(self, holders: Mapping[str, set[str]], area: str) -> str:
        own = storage.parent(self.find.example)

        def fit(folder: str) -> tuple[int, ...]:
            relative = storage.below(area, folder) or ""
            return (
                folder in self._with_exact_names,
                bool(holders[folder]),
                self.split is None or split_in(relative) in (self.split, None),
                folder == own,
                not self._is_for_labels(folder),
                len(common_folder([folder, own])),
                names_images(relative),
                len(set(folder.split("/")) & set(own.split("/"))),
                len(holders[folder]),
            )

        return max(holders, key=fit)

    def _is_for_labels(self, folder: str) -> bool:
        """Whether the folder likely holds masks or previews, by its name or its place among the annotations."""
        own = storage.parent(self.find.example)
        fork = common_folder([folder, own])
        path = storage.below(fork, folder) or ""
        return bool(path) and (names_masks(path) or (names_annotations(storage.name(fork)) and not names_images(path)))

    def _refuse_masks(self, best: str, holders: Mapping[str, set[str]]) -> None:
        """The annotations may name a.png, from before the photos were converted, and only a mask has that name now."""
        rivals = (
            folder for folder, stems in holders.items() if stems & holders[best] and not self._is_for_labels(folder)
        )
        if self._is_for_labels(best) and (rival := next(rivals, None)):
            raise ConfigError(
                f"The names in {self.find.path} fit {best}, which seems to hold masks, better than {rival}. "
                f"Choose, with {setting('sources.images', rival)} or {setting('sources.images', best)}"
            )

    def _widened(self, holder: str, holders: Mapping[str, set[str]]) -> str:
        """The sample lies in `holder`, but the source's other images may lie in the folders beside it."""
        fork = common_folder([holder, self.root])
        if fork == holder:
            return holder
        parts = (storage.below(fork, holder) or "").split("/")
        for depth, part in enumerate(parts, 1):
            if self.split and split_in(part) == self.split:
                return storage.join(fork, *parts[: depth + any(map(names_images, parts[depth : depth + 1]))])
        if names_images(parts[0]):
            return storage.join(fork, parts[0])
        scope = fork if lies_in(self.top, fork) else storage.join(fork, parts[0])
        return common_folder([folder for folder in holders if lies_in(scope, folder)])

    def _with_siblings(self, folder: str, holders: Mapping[str, set[str]]) -> str:
        """The parent, if images lie beside the folder too: in images_2, or in train2017 for LVIS's val."""
        parent = storage.parent(folder)

        def is_part(sibling: str) -> bool:
            name = storage.name(sibling)
            alike = named_alike(name, storage.name(folder)) and self.split in (None, split_in(name))
            # One with namesakes of the folder's images holds masks, or another camera's pictures.
            return name in self.named_folders or (alike and holders[sibling].isdisjoint(holders.get(folder, ())))

        siblings = (other for other, found in holders.items() if found and storage.parent(other) == parent)
        return parent if any(other != folder and is_part(other) for other in siblings) else folder


def _folder_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[0].rpartition("/")[2]
