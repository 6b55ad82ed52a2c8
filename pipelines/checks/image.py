"""Decides whether an image becomes a record."""

from collections.abc import Container, Iterator
from functools import cached_property, partial
from itertools import islice

from msgspec.structs import replace

from boxwright.annotations.places import locate
from boxwright.imaging.inspection import Inspection
from boxwright.pipelines.checks.boxes import BoxChecker
from boxwright.pipelines.checks.conflicts import author, find_conflict
from boxwright.pipelines.checks.frame import Frame
from boxwright.pipelines.checks.options import CheckOptions
from boxwright.pipelines.checks.readings import Framing, size_fault
from boxwright.pipelines.checks.rendition import plan_rendition
from boxwright.pipelines.statistics.collector import MOST_DRAWN_BOXES, FindingCollector
from boxwright.pipelines.statistics.drawn_shapes import bounded
from boxwright.schemas import geometry
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.geometry import Corners
from boxwright.schemas.limits import MAX_BOXES_PER_IMAGE
from boxwright.schemas.objects import AnnotatedImage, Annotation, Box, CheckedImage
from boxwright.schemas.splits import evaluation_order
from boxwright.schemas.summary import FindingImage, Reading
from boxwright.schemas.text import counted, quoted, some

_NOT_WANTED = (Code.IMAGE_EMPTIED, Code.IMAGE_UNLISTED, Code.SPLIT_UNLABELLED)
_LEAVES_OUT = (Action.FAIL, Action.REJECT, Action.SKIP)
_HIDE_THE_PLACE = (Code.BOX_UNREADABLE, Code.MASK_MISPLACED)  # The object need not be where its box is.
_WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)


def needs_inspection(image: AnnotatedImage) -> bool:
    codes = {annotation.fault and annotation.fault.code for annotation in image.annotations}
    return image.file is not None and codes != {Code.IMAGE_UNLISTED}


def check_image(
    image: AnnotatedImage, inspection: Inspection | None, options: CheckOptions, collector: FindingCollector
) -> CheckedImage | None:
    """Returns the image as it will be stored, or None if it is left out. The collector gets its findings."""
    checker = _ImageChecker(image, inspection or Inspection(), options)
    checked = checker.run()
    collector.census.shapes.offered |= checker.boxes.offered
    collector.census.sound_boxes += len(checker.boxes.kept) + checker.boxes.small
    collector.census.shrunk_too_far += checker.boxes.shrunk_too_far
    if checker.faults:
        checker.report_to(collector)
    if checked and not checker.left_out:
        collector.census.source_classes.update(checker.classes)
        if options.include:
            collector.census.shapes.add(checked, image.annotations)
        return checked
    collector.leave_out(
        checker.left_out or [Code.IMAGE_MISSING],
        checker.inspection.sha256,
        (a.split for a in image.annotations),
        wanted=_is_wanted(image, checker.left_out, options),
    )
    return None


def _is_wanted(image: AnnotatedImage, causes: set[Code], options: CheckOptions) -> bool:
    """Tells whether an image that is left out would have been written if it had no fault."""
    if any(code in _NOT_WANTED and options.validation.action(code) is Action.SKIP for code in causes):
        return False
    boxes = [(box, options.labels_of(annotation)) for annotation in image.annotations for box in annotation.boxes]
    only_other_classes = bool(boxes) and not any(box.fault or labels.resolve(box.label) for box, labels in boxes)
    return not (only_other_classes and options.validation.action(Code.IMAGE_EMPTIED) is Action.SKIP)


def _tile_scale(options: CheckOptions, inspection: Inspection) -> float:
    tiles, max_side = options.tiles, options.images.max_side
    return max_side / max(max_side, min(tiles.size, max(inspection.upright_size))) if tiles and max_side else 1


def _place(box: Box, frame: Frame) -> Corners:
    """Returns a box as fractions of the image, or the whole image if the box says nothing of the object's place."""
    x0, y0, x1, y1 = corners = geometry.ordered(frame.pixels(box))
    width, height = frame.transform[:2]
    if not (any(corners) and x1 >= 0 and y1 >= 0 and x0 <= width and y0 <= height):
        return _WHOLE_IMAGE
    across, down = x0 == x1, y0 == y1  # A line gets some area, or one on a tile's edge would lie in no tile.
    widened = x0 - across, y0 - down, x1 + across, y1 + down
    return frame.transform.fractions(geometry.clipped(widened, width, height))


class _ImageChecker:
    """Checks one image. It holds the faults back until the end, when it can draw each among the other boxes."""

    def __init__(self, image: AnnotatedImage, inspection: Inspection, options: CheckOptions) -> None:
        self.image, self.inspection, self.options = image, inspection, options
        self.faults: list[tuple[Fault, Annotation | None, Box | None, Frame | None]] = []
        self.left_out: set[Code] = set()  # Why it gets no record.
        self.boxes = BoxChecker(options.labels, options.include, options.min_box_side, _tile_scale(options, inspection))
        self.classes: list[tuple[int, str]] = []  # Of each kept box: its source's place in the config, and its class.
        self._frames: list[tuple[Annotation, Frame]] = []
        self._framing = Framing(options.images.exif, options.validation.action(Code.SIZE_MISMATCH) is Action.RESCALE)
        self._size = 0, 0  # The record's, once it is known.
        self._size_actions: dict[str, Action] = {}  # By declared size, as text: NaN does not equal itself.

    def run(self) -> CheckedImage | None:
        image, inspection = self.image, self.inspection
        for annotation in image.annotations:
            if annotation.fault:
                self._report(annotation.fault, annotation=annotation)
        if inspection.fault:
            self._report(inspection.fault)
        if image.file is None or not inspection.width:
            return None
        if (count := sum(len(annotation.boxes) for annotation in image.annotations)) > MAX_BOXES_PER_IMAGE:
            problem = f"The image has {count:,} boxes, past the limit of {MAX_BOXES_PER_IMAGE:,}."
            self._report(Fault(Code.ANNOTATION_UNREADABLE, problem, "Cut it into several images."))
            return None
        max_side = None if self.options.tiles else self.options.images.max_side  # Tiles are cut at full resolution.
        self._size = width, height = geometry.fitted(*inspection.upright_size, max_side)
        self._check_boxes()
        split = self._split()
        if self.left_out:
            return None
        ids = (annotation.image_id for annotation in image.annotations if annotation.image_id is not None)
        on_stored_pixels = any(frame.transform.orientation != 1 for _, frame in self._frames)
        rendition, faults = plan_rendition(inspection, width, height, self.options, on_stored_pixels=on_stored_pixels)
        for fault in faults:
            self._report(fault)
        return CheckedImage(
            image.source,
            image.filename,
            image.file,
            inspection.sha256,
            rendition,
            tuple(self.boxes.kept),
            split,
            next(ids, None),
            inspection.crc32c,
            group=next((each.group for each in image.annotations if each.group), None),
            declared=split is not None,
            fingerprint=inspection.fingerprint,
            dropped=tuple(self._dropped()) if self.options.tiles else (),
            license=next((each.license for each in image.annotations if each.license), None),
        )

    def report_to(self, collector: FindingCollector) -> None:
        image, include = self.image, self.options.include
        sound = self._picture(self._frames, without={id(box) for _, _, box, _ in self.faults})
        readings = {code: tuple(self._readings(code)) for code in {fault.code for fault, *_ in self.faults}}
        for fault, given, box, frame in self.faults:
            annotation = given or next(iter(image.annotations), Annotation())
            source = self.options.source(annotation.source)
            marked = bounded(frame.drawn(box, include)) if frame and box else ()
            at, where = locate(source.format, annotation, box)
            collector.report(
                fault.about(source.key),
                source=image.source,
                image=image.filename,
                annotation=annotation.file or None,
                at=at,
                where=where,
                pictures=readings[fault.code] or tuple(replace(each, faulty=marked) for each in sound),
            )
            if self.left_out or fault.code is Code.SPLIT_LEAK:  # Declared twice, it still has only one record.
                collector.resolve(fault.code)

    def _picture(self, frames: list[tuple[Annotation, Frame]], without: Container[int] = ()) -> list[FindingImage]:
        """Returns the image with its boxes, or nothing if it has no file. `without` holds the ids of boxes to omit."""
        image, include = self.image, self.options.include
        if image.file is None:
            return []
        boxes = ((box, frame) for annotation, frame in frames for box in annotation.boxes if id(box) not in without)
        drawn = bounded(islice((each for box, frame in boxes for each in frame.drawn(box, include)), MOST_DRAWN_BOXES))
        count = sum(len(annotation.boxes) for annotation in image.annotations)
        return [FindingImage(image.filename, image.file, self.inspection.orientation, None, (), drawn, count)]

    def _readings(self, code: Code) -> Iterator[FindingImage]:
        """Yields a picture for each way to read the boxes, if the fault leaves two that differ."""
        readings = [
            (words, setting, [(each, framing.frame(each, self.inspection, self._size)[0]) for each, _ in self._frames])
            for words, setting, framing in self._framing.readings(code)
        ]
        boxes = (box for each, _ in self._frames for box in each.boxes)
        if readings and any(not box.normalized or code is Code.IMAGE_ROTATED for box in boxes):
            for words, setting, frames in readings:
                reading = Reading(words, setting, in_use=frames == self._frames and not self.left_out)
                yield from (replace(picture, reading=reading) for picture in self._picture(frames))

    def _dropped(self) -> Iterator[Corners]:
        """Yields where the objects may lie that the policy dropped."""
        for fault, _, box, frame in self.faults:
            is_dropped = self.options.validation.action(fault.code) is Action.DROP_BOX
            if box and frame and is_dropped and fault.code is not Code.BOX_DUPLICATE:
                yield _WHOLE_IMAGE if fault.code in _HIDE_THE_PLACE else _place(box, frame)

    def _report(
        self, fault: Fault, box: Box | None = None, annotation: Annotation | None = None, frame: Frame | None = None
    ) -> Action:
        action = self.options.validation.action(fault.code)
        self.faults.append((fault, annotation, box, frame))
        # A leak within one image has no training copy to skip: its one record goes to the other split.
        if action in _LEAVES_OUT and (fault.code, action) != (Code.SPLIT_LEAK, Action.SKIP):
            self.left_out.add(fault.code)
        return action

    def _check_boxes(self) -> None:
        boxes = self.boxes
        for annotation in self.image.annotations:
            frame, trusted = self._frame(annotation)
            self._frames.append((annotation, frame))
            if trusted:
                report = partial(self._report, annotation=annotation, frame=frame)
                before = len(boxes.kept)
                boxes.check(annotation.boxes, frame, report, author(annotation), self.options.labels_of(annotation))
                if len(self.options.sources) > 1:
                    self.classes += [(annotation.source, box.label) for box in boxes.kept[before:]]
        if conflict := find_conflict(self._frames, self.options):
            self._report(conflict)
        if boxes.kept or self.left_out:
            return
        if boxes.faulty:
            self._report(
                Fault(Code.BOXES_ALL_DROPPED, f"Faults took {counted(boxes.faulty, 'box')}, and none is left.")
            )
        elif boxes.small:
            self._report(Fault(Code.IMAGE_EMPTIED, "It has no wanted box that reaches `select.min_box_side`."))
        elif boxes.ignored:
            names = sorted({quoted(box.label) for annotation in self.image.annotations for box in annotation.boxes})
            self._report(Fault(Code.IMAGE_EMPTIED, f"It has only boxes of classes that are left out: {some(names)}."))

    @cached_property
    def _reach(self) -> tuple[float, float] | None:
        """How far right and down the boxes that count in pixels go, if there are any."""
        boxes = [box for annotation in self.image.annotations for box in annotation.boxes if not box.normalized]
        return (max(box.xmax for box in boxes), max(box.ymax for box in boxes)) if boxes else None

    def _frame(self, annotation: Annotation) -> tuple[Frame, bool]:
        """Returns the pixels that the boxes refer to, and whether that is sure enough to check them."""
        frame, code = self._framing.frame(annotation, self.inspection, self._size)
        if code is None or annotation.size is None:
            return frame, True
        if (key := "{:g} {:g}".format(*annotation.size)) not in self._size_actions:  # A table's rows repeat it.
            fault = size_fault(code, annotation.size, self.inspection.upright_size, self._reach)
            self._size_actions[key] = self._report(fault, annotation=annotation)
        return frame, code is Code.SIZE_UNKNOWN or self._size_actions[key] not in _LEAVES_OUT

    def _split(self) -> str | None:
        declared = {annotation.split: annotation for annotation in self.image.annotations if annotation.split}
        if len(declared) < 2:
            return next(iter(declared), None)
        splits = sorted(declared, key=evaluation_order)
        places = " and ".join(f"{split} ({declared[split].file})" for split in splits)
        problem = f"The image is declared in {places}; it counts as {splits[-1]} only."
        self._report(Fault(Code.SPLIT_LEAK, problem, "Declare it in one split."))
        return splits[-1]
