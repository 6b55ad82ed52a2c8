"""Turns a file of records into fragments."""

from collections.abc import Iterator

from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.values import integer_of
from boxwright.dataset.sources.entries import RESTORE, TILES_NOTE, as_tile, unless_unlabelled
from boxwright.dataset.sources.records.classes import Classes
from boxwright.dataset.sources.records.features import Example
from boxwright.dataset.sources.records.shapes import kinds_in, with_shapes
from boxwright.records.containers.feature import RecordError
from boxwright.records.containers.files import RecordFile, identify
from boxwright.records.containers.framing import HEADER_BYTES
from boxwright.records.containers.messages import decode_example, decode_ofrecord
from boxwright.records.containers.salvage import Frame, salvage
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Fragment, HasShapes, Note
from boxwright.schemas.objects import Annotation, ImageFile, SourceRecord
from boxwright.schemas.shapes import ShapeKind
from boxwright.schemas.splits import TEST
from boxwright.schemas.text import quoted, some


class FileReader:
    """Serves one file. `name` is its path below the source's folder."""

    def __init__(self, path: str, name: str, split: str | None, classes: Classes, source: Source) -> None:
        self._name, self._split, self._classes, self._source = name, split, classes, source
        self._file = _record_file(path)
        self._stamp = found.stamp if (found := storage.stat(path)) else ""
        self._kinds: set[ShapeKind] = set()
        self._notes = set() if found and found.size else {Note(f"{quoted(name)} is empty.")}

    def fragments(self) -> Iterator[Fragment]:
        yield from unless_unlabelled(self._read(number, frame) for number, frame in enumerate(salvage(self._file)))
        yield HasShapes(tuple(sorted(self._kinds)))
        yield from self._notes
        yield from self._classes.summary()

    def _read(self, number: int, frame: Frame) -> tuple[Annotation, bool]:
        """Returns a record's annotation, and whether the record shows that its file was labelled."""
        blank = Annotation(f"{self._name}#{number}", split=self._split, at=frame.offset, record=SourceRecord(number))
        if frame.ends_reading:
            self._notes.add(
                Note(f"{quoted(self._name)} could be read only to offset {frame.offset}. The rest is lost.")
            )
        try:
            example = _example(self._file, frame)
        except RecordError as error:
            fault = Fault(
                Code.ANNOTATION_UNREADABLE, f"The file is damaged at offset {frame.offset}: {error}.", RESTORE
            )
            return replace(blank, fault=fault), False
        annotation = replace(
            blank,
            name=example.text("image/filename", "image/source_id") or blank.name,
            size=example.size(),
            image_id=integer_of(example.text("image/source_id", "image/id")),
            record=SourceRecord(number, self._image_file(number, frame, example.image())),
        )
        if x := example.text("image/tile/x"):
            self._notes.add(TILES_NOTE)
            annotation = as_tile(annotation, x, example.text("image/tile/y"))
        annotation = self._with_objects(annotation, example)
        return annotation, bool(annotation.boxes) or (example.has_box_keys and self._split != TEST)

    def _with_objects(self, annotation: Annotation, example: Example) -> Annotation:
        place = f"The record at offset {annotation.at}"
        if not example.image():
            keys = some([*map(quoted, sorted(example.features))])
            problem = f"{place} has no image under image/encoded. Its keys are {keys}."
            return replace(
                annotation, fault=Fault(Code.IMAGE_MISSING, problem, "Write the record again, with its image.")
            )
        try:
            boxes = example.boxes(self._classes, self._source.options.get("normalized"))
        except RecordError as error:
            return replace(annotation, fault=Fault(Code.ANNOTATION_UNREADABLE, f"{place} cannot be read: {error}."))
        self._kinds.update(kinds_in(example))
        return replace(annotation, boxes=tuple(with_shapes(boxes, example, self._source.include)))

    def _image_file(self, number: int, frame: Frame, image: bytes) -> ImageFile | None:
        if not image:
            return None
        file = ImageFile(self._file.path, len(image), self._stamp, "records")
        if self._file.compression != "none":
            return replace(file, packed=(0, number))
        return replace(file, offset=frame.offset + HEADER_BYTES[self._file.container] + frame.payload.index(image))


def images_of_file(path: str) -> Iterator[bytes]:
    for frame in salvage(file := _record_file(path)):
        try:
            yield _example(file, frame).image()
        except RecordError:
            yield b""


def _record_file(path: str) -> RecordFile:
    """A file whose start is damaged is taken for a TFRecord, whose later records can still be found."""
    return identify(path) or RecordFile(path, "tfrecord", "none")


def _example(file: RecordFile, frame: Frame) -> Example:
    if frame.problem:
        raise RecordError(frame.problem)
    return Example(decode_example(frame.payload) if file.container == "tfrecord" else decode_ofrecord(frame.payload))
