"""Runs a parser with no pipeline, and gathers its fragments by image."""

from collections import Counter, defaultdict

from boxwright.annotations.base import DialectParser
from boxwright.annotations.registry import PARSERS
from boxwright.schemas.config import Source
from boxwright.schemas.fragments import ClassIds, Clues, HasShapes, MoreBoxes, Note, StrayFault
from boxwright.schemas.objects import Annotation


class Reading:
    """Images go by their name, or their annotation file's stem, without the extension."""

    def __init__(self, workspace, format, annotations, images="images", split=None, include=(), **options):
        root, options = workspace.root, {name: value for name, value in options.items() if value is not None}
        source = Source(format, str(root / annotations), str(root / images), split, options=options, include=include)
        parser = PARSERS[format](source)
        self.fragments = [fragment for path in sorted(parser.files()) for fragment in parser.parse(path)]
        if isinstance(parser, DialectParser):
            parser = parser.settled(sum((Counter(clues.counts) for clues in self.all(Clues)), Counter()))
            self.fragments = [fragment for path in sorted(parser.files()) for fragment in parser.parse(path)]
            self.fragments += parser.summary()
        self.annotations, self.strays = self.all(Annotation), self.all(StrayFault)
        self.notes = {note.text for note in self.all(Note)}
        self.shape_kinds = {kind for has in self.all(HasShapes) for kind in has.kinds}
        self.class_ids = dict(pair for ids in self.all(ClassIds) for pair in ids.pairs)
        self.objects, self.splits, self.faults = defaultdict(list), {}, {}
        by_key = {}
        for annotation in self.annotations:
            image = by_key[annotation.key] = annotation.stem or annotation.name.rsplit(".", 1)[0]
            self.objects[image] += annotation.boxes
            if annotation.split:
                self.splits[image] = annotation.split
            if annotation.fault:
                self.faults[image] = annotation.fault
        for more in self.all(MoreBoxes):
            self.objects[by_key.get(more.key, more.key)] += more.boxes

    def all(self, kind):
        return [fragment for fragment in self.fragments if isinstance(fragment, kind)]

    @property
    def boxes(self):
        """By image: a class and corners for each sound box, and the code of each other."""
        return {
            image: [box.fault.code if box.fault else (box.label, *corners(box)) for box in boxes]
            for image, boxes in self.objects.items()
        }


def corners(box):
    return tuple(round(value, 4) for value in (box.xmin, box.ymin, box.xmax, box.ymax))
