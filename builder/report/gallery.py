"""Chooses the records that the gallery shows."""

from collections.abc import Callable, Hashable, Sequence

from boxwright.pipelines.statistics.sampling import Sample
from boxwright.schemas.objects import CheckedImage, RecordKey

# What the gallery tries to show one of, the most important first. The empty name stands for a background.
_COVERAGE: tuple[Callable[[CheckedImage], set[Hashable]], ...] = (
    lambda image: {image.split},
    lambda image: {box.label for box in image.boxes} or {""},
    lambda image: {(image.split, box.label) for box in image.boxes},
    lambda image: {RecordKey.of(image)},
)


def choose_gallery(samples: Sequence[Sample], most: int) -> list[Sample]:
    """Returns up to `most` samples, in the order given, that cover as many splits and classes as they can."""
    chosen: dict[bytes, Sample] = {}
    for traits_of in _COVERAGE:
        covered = {trait for sample in chosen.values() for trait in traits_of(sample.image)}
        for sample in samples:
            if len(chosen) < most and not (traits := traits_of(sample.image)) <= covered:
                chosen[sample.rank] = sample
                covered |= traits
    return [sample for sample in samples if sample.rank in chosen]
