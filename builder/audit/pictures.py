"""Makes the page's pictures: each box with its surroundings, from the stored pixels."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from boxwright.builder.audit.crops import cut
from boxwright.builder.audit.suspects import Corners, Verdict
from boxwright.dataset.reader import Dataset
from boxwright.storage.threads import map_ahead

_CONTEXT = 1.5  # A picture's side, over the box's longer side.
_LEAST_WINDOW = 24  # Pixels.
_OUTSIDE = 128  # The shade of what lies beyond the image.
_QUALITY = 75


class View(NamedTuple):
    """A square part of an image."""

    image: int
    left: float
    top: float
    length: float
    side: int  # Of the picture that shows it.

    @classmethod
    def of(cls, verdict: Verdict, side: int) -> "View":
        both = np.array([verdict.corners, verdict.suggested_corners or verdict.corners])
        start, stop = both[:, :2].min(axis=0), both[:, 2:].max(axis=0)
        length = max(_LEAST_WINDOW, _CONTEXT * float((stop - start).max()))
        left, top = ((start + stop - length) / 2).tolist()
        return cls(verdict.image, left, top, length, side)

    def css(self, corners: Corners) -> str:
        """Places a box on the picture."""
        xmin, ymin, xmax, ymax = corners
        values = {"left": xmin - self.left, "top": ymin - self.top, "width": xmax - xmin, "height": ymax - ymin}
        return ";".join(f"{name}:{value / self.length:.1%}" for name, value in values.items())


def make_pictures(dataset: Dataset, views: Iterable[View], threads: int) -> dict[View, str]:
    """Returns a data URL for each view whose image can be decoded."""
    wanted: dict[int, list[View]] = defaultdict(list)
    for view in sorted(set(views)):
        wanted[view.image].append(view)
    if dataset.seekable or not wanted:
        made = map_ahead(lambda image: _draw(dataset[image].encoded, wanted[image]), wanted, threads)
    else:
        made = (_draw(item.encoded, wanted[image]) for image, item in enumerate(dataset) if image in wanted)
    return {view: url for pictures in made for view, url in pictures}


def _draw(data: bytes, views: list[View]) -> list[tuple[View, str]]:
    windows = np.array([(view.left, view.top, view.left + view.length, view.top + view.length) for view in views])
    crops = cut(data, windows, max(view.side for view in views), _OUTSIDE)
    return [] if crops is None else list(zip(views, _urls(views, map(Image.fromarray, crops)), strict=True))


def _urls(views: list[View], pictures: Iterable[Image.Image]) -> Iterator[str]:
    for view, picture in zip(views, pictures, strict=True):
        buffer = io.BytesIO()
        picture.resize((view.side, view.side)).save(buffer, "JPEG", quality=_QUALITY, optimize=True)
        yield "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
