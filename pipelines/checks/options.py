"""The parts of a config that decide whether an image becomes a record."""

from typing import NamedTuple, Self

from boxwright.schemas.config import Config, Images, Labels, Source, Validation


class CheckOptions(NamedTuple):
    labels: Labels = Labels()
    images: Images = Images()
    validation: Validation = Validation()
    formats: tuple[str, ...] = ()  # Some cannot hold a picture of every size.
    sources: tuple[Source, ...] = ()  # Remedies name them.

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(config.labels, config.images, config.validation, config.output.formats, config.sources)

    def source(self, index: int) -> Source:
        """Returns a blank one past the end: in a pipeline of their own, users may bring images from another config."""
        return self.sources[index] if index < len(self.sources) else Source("", "", "")
