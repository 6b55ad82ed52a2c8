"""Counts the shapes in a sample of the sources' objects, for the config that `init` writes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.base import DialectParser
from boxwright.annotations.listing import listing_once
from boxwright.annotations.parser import Parser
from boxwright.annotations.registry import PARSERS
from boxwright.schemas.config import Source
from boxwright.schemas.errors import BoxwrightError
from boxwright.schemas.findings import Code
from boxwright.schemas.fragments import Clue, Clues, Fragment, HasShapes, MoreBoxes
from boxwright.schemas.objects import Annotation, Box
from boxwright.schemas.shapes import SHAPE_KINDS, ShapeKind
from boxwright.storage.threads import map_ahead

MOST_FILES, MOST_OBJECTS = 200, 5000  # Of each source.


@dataclass
class ShapeSurvey:
    objects: int = 0  # Those that could be read.
    counts: Counter[ShapeKind] = field(default_factory=Counter)  # A kind that is only offered counts 0.
    is_sample: bool = False


@listing_once()
def survey_shapes(sources: Sequence[Source]) -> ShapeSurvey:
    survey = ShapeSurvey()
    for source in sources:
        try:
            _add_source(survey, PARSERS[source.format](replace(source, include=SHAPE_KINDS)))
        except BoxwrightError:  # The first build explains it, and the config is the place to mend it.
            survey.is_sample = True
    return survey


def _add_source(survey: ShapeSurvey, parser: Parser) -> None:
    paths, seen = list(islice(parser.files(), MOST_FILES + 1)), 0
    survey.is_sample |= len(paths) > MOST_FILES
    paths = sorted(paths)[:MOST_FILES]
    if isinstance(parser, DialectParser):
        clues: Counter[Clue] = Counter()
        for fragment in _fragments(parser, paths):
            clues.update(fragment.counts if isinstance(fragment, Clues) else {})
        parser = parser.settled(clues)
    for fragment in _fragments(parser, paths):
        if isinstance(fragment, HasShapes):
            survey.counts.update(dict.fromkeys(fragment.kinds, 0))
        elif isinstance(fragment, Annotation | MoreBoxes):
            for box in filter(_is_readable, fragment.boxes):
                if (seen := seen + 1) > MOST_OBJECTS:
                    survey.is_sample = True
                    return
                survey.objects += 1
                survey.counts.update(_kinds_of(box))


def _fragments(parser: Parser, paths: Sequence[str]) -> Iterator[Fragment]:
    if parser.file_per_image:  # Such files are small, and an object store is slow to give them one by one.
        threads = storage.concurrency(parser.source.annotations)
        for fragments in map_ahead(lambda path: list(parser.parse(path)), paths, threads):
            yield from fragments
    else:
        for path in paths:
            yield from parser.parse(path)
    if isinstance(parser, DialectParser):
        yield from parser.summary()


def _is_readable(box: Box) -> bool:
    return box.fault is None or box.fault.code is Code.BOX_ROTATED


def _kinds_of(box: Box) -> list[ShapeKind]:
    shapes: dict[ShapeKind, object] = {
        "masks": box.mask and (box.mask.packed or box.mask.runs),
        "keypoints": box.keypoints and box.keypoints.values,
        "rotation": box.corners,
        "attributes": box.attributes,
    }
    return [kind for kind, shape in shapes.items() if shape]
