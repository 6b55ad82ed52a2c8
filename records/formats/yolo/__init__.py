"""YOLO, as Ultralytics reads it: images/ and labels/ with a folder for each split, and data.yaml."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar

from boxwright.records.file_names import FILE_NAMES_OPTION
from boxwright.records.folder import FormatFolder
from boxwright.records.format import AddRecord, RecordFormat, Shard, ShardReader, WrittenShard
from boxwright.records.formats.yolo import data_file
from boxwright.records.formats.yolo.data_file import DATA_FILE, SPLITS_IN_DATA_FILE
from boxwright.records.formats.yolo.lines import DETECT, SHAPE_TASKS, LabelLines, change_notes
from boxwright.records.formats.yolo.reader import YoloReader, label_digest, label_file
from boxwright.records.image_files import Companions, announce, usual_folder, writing_images
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.objects import Record
from boxwright.schemas.remedies import setting
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.splits import folds_among
from boxwright.schemas.text import quoted, some

_TASK_KEY = "output.options.yolo.task"
_JPEG_END = b"\xff\xd9"


class YoloFormat(RecordFormat):
    version = 2
    file_per_image = True
    depends_on_classes = "used"
    options_schema: ClassVar[Mapping[str, Any]] = {
        "task": {"enum": [DETECT, *SHAPE_TASKS]},
        "crowds": {"enum": ["keep", "drop"]},
        **FILE_NAMES_OPTION,
    }

    @classmethod
    def check_options(cls, options: Mapping[str, Any], include: Collection[ShapeKind]) -> None:
        if (kind := SHAPE_TASKS.get(options.get("task", DETECT))) and kind not in include:
            raise ConfigError(
                f"{_TASK_KEY} is {options['task']}, but `objects.include` does not name {kind}. "
                f"Choose another task, or use --include {','.join([*include, kind])}"
            )

    @classmethod
    def notes(cls, splits: Collection[str]) -> Iterator[str]:
        folds = folds_among(splits)
        if not folds and (missing := [split for split in ("train", "val") if split not in splits]):
            remedy = f" Split the undeclared images with {setting('splits.ratios', {'train': 0.8, 'val': 0.2})}"
            yield f"Ultralytics will refuse the yolo folder, which has no {' and no '.join(missing)} split.{remedy}"
        if others := [quoted(split) for split in sorted(splits) if split not in (*SPLITS_IN_DATA_FILE, *folds)]:
            yield f"data.yaml leaves out {some(others)}, because Ultralytics knows only train, val and test."

    @contextmanager
    def writer(self, folder: FormatFolder, shard: Shard) -> Iterator[AddRecord]:
        drops_crowds, images = self.options.get("crowds") == "drop", usual_folder(shard.split)
        lines = LabelLines(self._task, self.class_indices, drops_crowds=drops_crowds)
        meanings = data_file.meanings(self._meaning) if self.shapes.include else None

        def annotate(record: Record, image: str) -> Companions:
            data = lines.file(record)
            digests = [] if meanings is None else [data_file.meaning_digest(meanings, record), label_digest(data)]
            return Companions({label_file(image): data}, digests, _padding(record), without_crowds=drops_crowds)

        paths = (f"{images}/{name}" for name in folder.export_names)
        announce(self, folder, shard, (file for path in paths for file in (path, label_file(path))))
        with writing_images(self, folder, shard, images, annotate) as add:
            yield add
        if changes := +lines.changes:
            folder.note = json.dumps(changes)

    def finish(
        self, folder: FormatFolder, shards: Sequence[WrittenShard], splits: Mapping[str, SplitCounts]
    ) -> dict[str, Any]:
        images = {written.shard.split: usual_folder(written.shard.split) for written in shards}
        folds = {fold: data_file.fold_file(fold) for fold in folds_among(images)}
        for name, keys in data_file.split_keys(images).items():
            # With no `path` key, the folders start at this file, so the dataset can be moved.
            folder.write(name, ("".join(f"{key}: {value}\n" for key, value in keys.items()) + self._meaning).encode())
        listed = [split for split in SPLITS_IN_DATA_FILE if split in images]
        details: dict[str, Any] = {"patterns": images | dict.fromkeys(listed, DATA_FILE) | folds}
        changes = sum((Counter(json.loads(written.note or "{}")) for written in shards), Counter[str]())
        if self.shapes.include or changes:
            details |= {"task": self._task, "notes": [*self._task_notes(), *change_notes(changes)]}
        return details

    def reader(self, path: str) -> ShardReader:
        return YoloReader(path)

    @cached_property
    def _possible_tasks(self) -> list[str]:
        """The tasks, other than detect, that the dataset has the shapes for."""
        included = (task for task, kind in SHAPE_TASKS.items() if kind in self.shapes.include)
        return [task for task in included if task != "pose" or self.shapes.keypoint_count]

    @cached_property
    def _task(self) -> str:
        return next((task for task in self._possible_tasks if self.options.get("task", task) == task), DETECT)

    @cached_property
    def _meaning(self) -> str:
        """The part of data.yaml that says what the numbers in a line stand for."""
        keypoints = data_file.keypoint_lines(self.class_indices, self.shapes) if self._task == "pose" else ()
        return "".join([*data_file.class_lines(self.class_indices), *keypoints])

    def _task_notes(self) -> Iterator[str]:
        if self.options.get("task", self._task) != self._task:
            yield f"The yolo labels are for the {self._task} task, because no object has keypoints."
        elif others := [task for task in self._possible_tasks if task != self._task]:
            yield (
                f"The yolo labels are for the {self._task} task, and leave out the "
                f"{' and '.join(SHAPE_TASKS[task] for task in others)}: a line holds one kind of shape. "
                f"To choose another, use {setting(_TASK_KEY, others[0])}"
            )
        if self._task == "pose" and self.shapes.keypoint_flips and not data_file.shared_flip(self.shapes):
            yield "data.yaml has no flip_idx, because no one list fits every class. Ultralytics will not mirror images."


def _padding(record: Record) -> bytes:
    """Ultralytics encodes a JPEG anew, over our file, unless its last bytes are the end marker."""
    return _JPEG_END if record.encoding == "jpeg" and not record.image.endswith(_JPEG_END) else b""
