"""How much of each thing the page shows."""

from typing import NamedTuple

MAX_PAGE_BYTES = 4_900_000


class Allowance(NamedTuple):
    """Ordinary datasets fit at these values. A page that comes out too large is drawn again with half of each."""

    gallery_pictures: int = 60
    example_pictures: int = 60
    examples_per_code: int = 50
    boxes_per_picture: int = 300
    classes: int = 5000
    splits: int = 24
    notes: int = 40

    def halved(self) -> "Allowance":
        return Allowance(*(amount // 2 for amount in self))
