"""Makes a first pass over an export, to find the key that names the images and the columns that hold the regions."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from boxwright.annotations.formats.label_studio.links import image_name
from boxwright.annotations.formats.label_studio.tasks import Task, shape_columns_of, task_of
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.listing import is_image_name
from boxwright.annotations.naming import base_name
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import text_of
from boxwright.schemas.remedies import source_option
from boxwright.schemas.text import quoted, some

_USUAL_KEY = "image"


class Survey:
    """`chosen` is the key that an option names. Raises UnreadableError unless one key names each task's image."""

    def __init__(self, entries: Iterable[object], chosen: str | None) -> None:
        self.shape_columns: set[str] = set()
        self._chosen = chosen
        self._keys: set[str] = set()
        self._targets: set[str] = set()  # What the labelling interface calls the images that regions are drawn on.
        self._tasks: dict[str, Counter[str]] = defaultdict(Counter)  # For each key that may name the images.
        for entry in entries:
            self.shape_columns.update(shape_columns_of(entry))
            self._add(task_of(entry, ""))
        self.image_key = self._image_key()
        self.entry_counts = self._tasks[self.image_key]  # By image.

    def _add(self, task: Task) -> None:
        self._keys.update(task.data)
        for key, value in task.data.items():
            if name := image_name(value):
                may_name = key == self._chosen if self._chosen else key == _USUAL_KEY or is_image_name(base_name(name))
                if may_name:
                    self._tasks[key][name] += 1
        results = (with_plain_keys(result) for submission in task.submissions for result in submission.results)
        self._targets.update(text_of(result.get("to_name")) for result in results if "original_width" in result)

    def _image_key(self) -> str:
        targets = sorted(self._targets - {""})
        keys = [key for key in targets if key in self._tasks] or sorted(self._tasks)
        if len(targets) > 1 and len(self._keys) > 1:
            raise UnreadableError(
                f"Its regions are drawn on several images of a task: {some(list(map(quoted, targets)))}.",
                "Export a project that has one image in each task.",
            )
        if len(keys) == 1:
            return keys[0]
        if not self._keys:
            raise UnreadableError("It has no task with any data.", "Check the source's `format`.")
        problem = "Several keys of its tasks name an image" if keys else "No key of its tasks names a single image"
        keys = keys or sorted(self._keys)
        choices = " or ".join(source_option("columns.filename", key) for key in keys[:5])
        raise UnreadableError(f"{problem}: {some(list(map(quoted, keys)))}.", f"Choose one, with {choices}")
