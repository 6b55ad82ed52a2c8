"""A bounded look at the folders around a dataset."""

from collections import deque
from collections.abc import Iterator

from boxwright import storage
from boxwright.annotations.listing import is_clutter, is_clutter_folder, names_in
from boxwright.annotations.naming import names_annotations, names_images, split_in
from boxwright.annotations.outputs import is_build_folder, output_names
from boxwright.storage import Children

_MOST_FOLDERS = 1000
_MOST_SUBFOLDERS = 50  # Past this they are videos or classes, and all alike.
_MOST_LEVELS = 8


class Tree:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._listings: dict[str, Children] = {}
        self.sampled: set[str] = set()  # Folders with subfolders that were not looked into.

    def children(self, folder: str) -> Children:
        if folder not in self._listings:
            self._listings[folder] = names_in(folder)
        return self._listings[folder]

    def below(self, top: str, levels: int = _MOST_LEVELS) -> Iterator[tuple[str, list[str]]]:
        """Each folder with the names of its files, level by level, without clutter and our own outputs."""
        waiting, room = deque([(top, 0)]), _MOST_FOLDERS
        while waiting:
            folder, level = waiting.popleft()
            if level and is_build_folder(folder):
                continue
            children = self.children(folder)
            ours = output_names(folder, children.files)
            yield folder, [name for name in children.files if not is_clutter(name) and name not in ours]
            names = [name for name in children.folders if not is_clutter_folder(name) and name not in ours]
            names.sort(key=lambda name: not (split_in(name) or names_annotations(name) or names_images(name)))
            taken = names[: min(_MOST_SUBFOLDERS, room) if level < levels else 0]
            if len(taken) < len(names) and level < levels:
                self.sampled.add(folder)
            waiting.extend((storage.join(folder, name), level + 1) for name in taken)
            room -= len(taken)
