"""The parts of a config that decide whether an image becomes a record."""

from typing import NamedTuple, Self

from boxwright.schemas.config import Config, Images, Labels, Source, Tiles, Validation
from boxwright.schemas.objects import Annotation
from boxwright.schemas.shapes import ShapeKind


class CheckOptions(NamedTuple):
    labels: Labels = Labels()
    images: Images = Images()
    validation: Validation = Validation()
    formats: tuple[str, ...] = ()  # Some cannot hold a picture of every size.
    sources: tuple[Source, ...] = ()  # Remedies name them.
    include: tuple[ShapeKind, ...] = ()
    min_box_side: float = 0
    tiles: Tiles | None = None

    @classmethod
    def of(cls, config: Config) -> Self:
        formats, include = config.output.formats, config.objects.include
        return cls(
            config.labels,
            config.images,
            config.validation,
            formats,
            config.sources,
            include,
            config.select.min_box_side,
            config.tiles,
        )

    def labels_of(self, annotation: Annotation) -> Labels:
        return self.labels.of(self.source(annotation.source))

    def source(self, index: int) -> Source:
        """Returns a blank one past the end: in a pipeline of their own, users may bring images from another config."""
        return self.sources[index] if index < len(self.sources) else Source("", "", "")
