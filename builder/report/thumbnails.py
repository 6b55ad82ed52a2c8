"""Makes small JPEGs of the dataset's pictures and crops of their boxes, or says why one cannot be made."""

import base64
import hashlib
import io
import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace
from PIL import Image

from boxwright.builder.report.views import View, Window
from boxwright.imaging import deep, jpeg
from boxwright.imaging.cutting import cutting
from boxwright.imaging.levels import measure, to_eight_bits
from boxwright.imaging.pictures import eight_bit, open_picture, reserve_pixels
from boxwright.imaging.render import upright
from boxwright.pipelines.context import RunContext
from boxwright.schemas.errors import BoxwrightError
from boxwright.schemas.geometry import Corners, Transform, undoing
from boxwright.schemas.limits import MAX_IMAGE_BYTES
from boxwright.schemas.objects import ImageFile, Rendition
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_ahead

MAX_BYTES = 24_000
_QUALITIES = (72, 45, 20, 5)  # Tried in turn, until the thumbnail fits.
_REMOTE_THREADS = 16


class ThumbnailSource(NamedTuple):
    """An image file to show as it is or, given a rendition and a digest, as its record stores it."""

    file: ImageFile
    orientation: int = 1
    rendition: Rendition | None = None
    sha256: str | None = None


class Thumbnail(NamedTuple):
    url: str = ""
    window: Window = Window((4, 3), (0, 0, 4, 3), (4, 3))
    problem: str = ""  # Why there is no `url`.


Request = tuple[ThumbnailSource, View]
Batch = dict[ThumbnailSource, list[View]]  # One source, or some tiles of one image.


def in_batches(requests: Iterable[Request]) -> list[Batch]:
    batches: defaultdict[object, Batch] = defaultdict(dict)
    for source, view in dict.fromkeys(requests):
        key = (source.file, source.sha256) if source.rendition and source.rendition.tile else source
        batches[key].setdefault(source, []).append(view)
    return list(batches.values())


def requests_of(batch: Batch) -> list[Request]:
    return [(source, view) for source, views in batch.items() for view in views]


def make_thumbnails(
    batches: Sequence[Batch], max_pixels: int, context: RunContext
) -> Generator[list[Thumbnail], None, None]:
    """Reads and decodes an image once for its whole batch, and no larger than that needs."""
    remote = any(context.takes_a_request(source.file) for batch in batches for source in batch)
    threads = _REMOTE_THREADS if remote else core_count() + 1
    yield from map_ahead(partial(_thumbnails, max_pixels=max_pixels, context=context), batches, threads)


def _thumbnails(batch: Batch, max_pixels: int, context: RunContext) -> list[Thumbnail]:
    source, count = next(iter(batch)), sum(map(len, batch.values()))
    if source.file.size > MAX_IMAGE_BYTES:
        return [Thumbnail(problem="Too large to show")] * count
    try:
        data = context.fetch_image(source.file)
    except BoxwrightError:  # A missing illustration is no reason to lose the build.
        return [Thumbnail(problem="Could not be read")] * count
    if source.sha256 and hashlib.sha256(data).hexdigest() != source.sha256:
        return [Thumbnail(problem="Changed since it was checked")] * count
    try:
        if source.rendition and source.rendition.tile:
            return list(_of_tiles(data, {each.rendition: batch[each] for each in batch if each.rendition}))
        rendition = source.rendition
        data = context.render(data, source.sha256 or "", rendition) if rendition else _with_end_marker(data)
        with open_picture(data) as picture:
            if picture.width * picture.height > max_pixels:
                return [Thumbnail(problem="Too large to show")] * count
            return _of_picture(data, picture, source.orientation, batch[source])
    except Exception:  # Pillow's decoders raise nearly anything on damaged files.
        return [Thumbnail(problem="Cannot be decoded")] * count


def _of_tiles(data: bytes, views: dict[Rendition, list[View]]) -> Iterator[Thumbnail]:
    first = next(iter(views))  # All tiles of an image have one size.
    windows = {tile: [view.window(first.size) for view in views[tile]] for tile in views}
    width, height = _needed_size(first.size, [*chain.from_iterable(windows.values())])
    with cutting(data, first, max(width, height) / max(first.tile.size) if first.tile else 1) as cutter:
        for tile in views:
            picture = cutter.picture(replace(tile, width=width, height=height))
            parts = _cut(picture, picture.size, 1, windows[tile])
            yield from map(_encode, parts, windows[tile])


def _of_picture(data: bytes, picture: Image.Image, orientation: int, views: list[View]) -> list[Thumbnail]:
    orientation = 1 if picture.format == "TIFF" else orientation  # Pillow turns a TIFF by itself as it loads.
    wanted = [view.window(Transform(*picture.size, orientation).size) for view in views]
    windows = list(dict.fromkeys(wanted))  # The crop of every large box is the whole picture.
    with reserve_pixels(data, picture):  # A progressive JPEG needs memory for all its pixels, at any scale.
        is_jpeg, size = picture.format in ("JPEG", "MPO"), _needed_size(picture.size, windows)
        drafted = jpeg.draft(picture, jpeg.read_header(data), size) if is_jpeg else None
        cut = partial(_cut, extent=drafted[2:] if drafted else picture.size, orientation=orientation, windows=windows)
        if picture.mode == "RGBA" and not deep.is_deep(data, picture):  # Converting it whole would double the memory.
            channels = [cut(picture.getchannel(name)) for name in "RGB"]
            parts = [Image.merge("RGB", bands) for bands in zip(*channels, strict=True)]
        else:
            parts = cut(_as_eight_bit(data, picture))
    made = dict(zip(windows, map(_encode, parts, windows), strict=True))
    return [made[window] for window in wanted]


def _needed_size(size: tuple[int, int], windows: Sequence[Window]) -> tuple[int, int]:
    """Returns the least size of the whole picture at which no window has to be enlarged."""
    scale = max(window.scale for window in windows)
    return min(size[0], math.ceil(size[0] * scale)), min(size[1], math.ceil(size[1] * scale))


def _cut(
    picture: Image.Image, extent: tuple[float, float], orientation: int, windows: Sequence[Window]
) -> list[Image.Image]:
    """Returns each window, upright. `extent` is the size of the picture as decoded, which may end within a pixel."""
    to_stored = Transform(1, 1, undoing(orientation))

    def part(window: Window) -> Image.Image:
        x0, y0, x1, y1 = to_stored.fractions(window.fractions)
        box: Corners = x0 * extent[0], y0 * extent[1], x1 * extent[0], y1 * extent[1]
        size = Transform(*window.size, orientation).size
        return upright(picture.resize(size, Image.Resampling.HAMMING, box, reducing_gap=1), orientation)

    return list(map(part, windows))


def _with_end_marker(data: bytes) -> bytes:
    """Appends a JPEG's end marker, so that one that was cut short decodes as far as it goes."""
    return data + b"\xff\xd9" if data.startswith(b"\xff\xd8") else data


def _as_eight_bit(data: bytes, picture: Image.Image) -> Image.Image:
    """Converts more than 8 bits as `images.range: auto` would, since a finding's picture may have no record."""
    if not deep.is_deep(data, picture):
        return eight_bit(picture)
    samples = deep.read_samples(data, picture)
    levels = measure(samples)
    return to_eight_bits(samples, levels.range if levels else None)


def _encode(picture: Image.Image, window: Window) -> Thumbnail:
    picture.info = {}
    for quality in _QUALITIES:
        buffer = io.BytesIO()
        picture.save(buffer, "JPEG", quality=quality)
        if buffer.tell() <= MAX_BYTES:
            break
    return Thumbnail("data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode(), window)
