"""What a publish keeps in `.publishing`. Anything else in a folder of that name is someone else's."""

import json
import os
from contextlib import suppress
from pathlib import Path

from boxwright import storage
from boxwright.dataset import layout
from boxwright.storage import folders, system
from boxwright.storage.local import as_native, as_text


class JournalFiles:
    """The folders `new` and `old`, and three lists of paths below the output folder."""

    REPLACED = "replaced.json"  # Our files in the dataset before. It is written first.
    ARRIVING = "arriving.json"  # The names that were in `new` at the start.
    LINKED = "linked.json"  # Other people's files that have a second name in `new`.
    _LISTS = (LINKED, ARRIVING, REPLACED)

    def __init__(self, output: str, name: str = layout.PUBLISHING) -> None:
        self.folder = Path(as_native(storage.join(output, name)))
        self.new, self.old = self.folder / "new", self.folder / "old"

    def write(self, name: str, paths: list[str]) -> None:
        storage.write(as_text(str(self.folder / name)), json.dumps(paths).encode())

    def read(self, name: str) -> list[str] | None:
        """Returns None unless the file is there, and is byte for byte what `write` makes."""
        with suppress(FileNotFoundError, ValueError, RecursionError):
            if folders.is_folder(self.folder) and (self.folder / name).is_file():
                paths = json.loads(data := (self.folder / name).read_bytes())
                if isinstance(paths, list) and json.dumps(list(map(str, paths))).encode() == data:
                    return paths
        return None

    def our_files(self) -> list[Path]:
        """Returns the lists that we wrote, and any that was cut off while it was written."""
        names = storage.children(str(self.folder)).files if folders.is_folder(self.folder) else []
        partial = filter(layout.PARTIAL.fullmatch, names)
        return [self.folder / name for name in (*partial, *(n for n in self._LISTS if self.read(n) is not None))]

    def clear(self) -> None:
        """Removes a journal that is finished, or that was never committed."""
        if folders.is_folder(self.folder):
            folders.remove_if_empty(self.old, self.new)
            for file in self.our_files():
                system.change(os.unlink, file)
            folders.remove_if_empty(self.folder)

    def require_vacant(self) -> None:
        """Raises ConfigError if something that `clear` left has a name that a publish needs."""
        needed = [self.new, self.old, *(self.folder / name for name in self._LISTS)]
        for path in needed if folders.is_folder(self.folder) else [self.folder]:
            if os.path.lexists(path):
                raise layout.in_the_way(as_text(str(path)))
