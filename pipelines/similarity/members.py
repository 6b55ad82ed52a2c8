"""Lists the images of a cluster, for similar.jsonl."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.objects import CheckedImage


class Member(Struct, frozen=True, array_like=True, gc=False):
    cluster: int
    source: str
    filename: str
    split: str | None  # None if it is left out.


def list_members(images: Sequence[CheckedImage], kept: Sequence[CheckedImage], census: Census) -> Iterator[Member]:
    """Yields those that are in a cluster, and adds them to the build's digest."""
    staying = set(map(id, kept))
    for image in images:
        if image.cluster is not None:
            member = Member(image.cluster, image.source, image.filename, image.split if id(image) in staying else None)
            census.add_to_digest(member)
            census.in_clusters += 1
            yield member
