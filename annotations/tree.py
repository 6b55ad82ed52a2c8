"""Lists a bounded number of the folders around a dataset."""

from collections import deque
from collections.abc import Iterator

from boxwright import storage
from boxwright.annotations.listing import is_clutter, is_clutter_folder, names_in
from boxwright.annotations.naming import split_in, suggests_annotations, suggests_images
from boxwright.annotations.outputs import is_build_folder, output_names

_MAX_FOLDERS = 1000
_MAX_SUBFOLDERS = 50  # Past this they are videos or classes, and all alike.
_MAX_LEVELS = 8


def folders_below(
    top: str, levels: int = _MAX_LEVELS, sampled: set[str] | None = None
) -> Iterator[tuple[str, list[str]]]:
    """Yields each folder with the names of its files, level by level, without clutter and our own outputs.

    Each folder with subfolders that were not looked into is added to `sampled`.
    """
    waiting, room = deque([(top, 0)]), _MAX_FOLDERS
    while waiting:
        folder, level = waiting.popleft()
        if level and is_build_folder(folder):
            continue
        children = names_in(folder)
        ours = output_names(folder, children.files)
        yield folder, [name for name in children.files if not is_clutter(name) and name not in ours]
        names = [name for name in children.folders if level < levels and not (is_clutter_folder(name) or name in ours)]
        names.sort(key=lambda name: not (split_in(name) or suggests_annotations(name) or suggests_images(name)))
        taken = names[: min(_MAX_SUBFOLDERS, room)]
        if sampled is not None and len(taken) < len(names):
            sampled.add(folder)
        waiting.extend((storage.join(folder, name), level + 1) for name in taken)
        room -= len(taken)
