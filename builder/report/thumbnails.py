"""Makes small JPEGs of the dataset's pictures, or says why one cannot be made."""

import base64
import hashlib
import io
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import chain
from operator import methodcaller
from typing import NamedTuple

from msgspec.structs import replace
from PIL import Image

from boxwright.imaging import deep, jpeg
from boxwright.imaging.cutting import cutting
from boxwright.imaging.levels import measure, to_eight_bits
from boxwright.imaging.pictures import eight_bit, open_picture, reserve_pixels
from boxwright.imaging.render import render, upright
from boxwright.pipelines.context import RunContext
from boxwright.schemas.errors import BoxwrightError
from boxwright.schemas.geometry import fitted
from boxwright.schemas.limits import MAX_IMAGE_BYTES
from boxwright.schemas.objects import ImageFile, Rendition
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_ahead

LONGER_SIDE = 320
MAX_BYTES = 20_000
_QUALITIES = (78, 60, 40, 20, 5)  # Tried in turn, until the thumbnail fits.
_REMOTE_THREADS = 16


class ThumbnailSource(NamedTuple):
    """An image file to show as it is or, given a rendition and a digest, as its record stores it."""

    file: ImageFile
    orientation: int = 1
    rendition: Rendition | None = None
    sha256: str | None = None


class Thumbnail(NamedTuple):
    url: str = ""
    width: int = 4
    height: int = 3
    problem: str = ""  # Why there is no `url`.


def make_thumbnails(
    sources: Iterable[ThumbnailSource], max_pixels: int, context: RunContext
) -> dict[ThumbnailSource, Thumbnail]:
    batches: defaultdict[object, list[ThumbnailSource]] = defaultdict(list)
    for source in dict.fromkeys(sources):  # The tiles of an image are made together, from one decoding.
        batches[(source.file, source.sha256) if source.rendition and source.rendition.tile else source].append(source)
    remote = any(context.takes_a_request(batch[0].file) for batch in batches.values())
    threads = _REMOTE_THREADS if remote else core_count() + 1
    made = map_ahead(partial(_thumbnails, max_pixels=max_pixels, context=context), batches.values(), threads)
    return dict(zip(chain.from_iterable(batches.values()), chain.from_iterable(made), strict=True))


def _thumbnails(batch: list[ThumbnailSource], max_pixels: int, context: RunContext) -> list[Thumbnail]:
    """`batch` is one source, or some tiles of one image."""
    source = batch[0]
    if source.file.size > MAX_IMAGE_BYTES:
        return [Thumbnail(problem="Too large to show")] * len(batch)
    try:
        data = context.fetch_image(source.file)
    except BoxwrightError:  # A missing illustration is no reason to lose the build.
        return [Thumbnail(problem="Could not be read")] * len(batch)
    if source.sha256 and hashlib.sha256(data).hexdigest() != source.sha256:
        return [Thumbnail(problem="Changed since it was checked")] * len(batch)
    try:
        if source.rendition and source.rendition.tile:
            return _of_tiles(data, [each.rendition for each in batch if each.rendition])
        data = render(data, source.rendition) if source.rendition else _with_end_marker(data)
        with open_picture(data) as picture:
            if picture.width * picture.height > max_pixels:
                return [Thumbnail(problem="Too large to show")]
            return [_encode(_shrink(data, picture, source.orientation))]
    except Exception:  # Pillow's decoders raise nearly anything on damaged files.
        return [Thumbnail(problem="Cannot be decoded")] * len(batch)


def _of_tiles(data: bytes, renditions: list[Rendition]) -> list[Thumbnail]:
    first = renditions[0]  # All tiles of an image have one size.
    width, height = fitted(*first.size, LONGER_SIDE)
    scale = max(width, height) / max(first.tile.size) if first.tile else 1
    with cutting(data, first, scale) as cutter:
        return [_encode(cutter.picture(replace(each, width=width, height=height))) for each in renditions]


def _with_end_marker(data: bytes) -> bytes:
    """Appends a JPEG's end marker, so that one that was cut short decodes as far as it goes."""
    return data + b"\xff\xd9" if data.startswith(b"\xff\xd8") else data


def _shrink(data: bytes, picture: Image.Image, orientation: int) -> Image.Image:
    scale = min(1, LONGER_SIDE / max(picture.size))
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    with reserve_pixels(data, picture):  # A progressive JPEG needs memory for all its pixels, at any scale.
        extent = jpeg.draft(picture, jpeg.read_header(data), size) if picture.format in ("JPEG", "MPO") else None
        resize = methodcaller("resize", size, Image.Resampling.HAMMING, extent, reducing_gap=2)
        small: Image.Image
        if picture.mode == "RGBA" and not deep.is_deep(data, picture):  # Converting it whole would double the memory.
            small = Image.merge("RGB", [resize(picture.getchannel(name)) for name in "RGB"])
        else:
            small = resize(_as_eight_bit(data, picture))
    # Pillow turns a TIFF by itself as it loads.
    return small if picture.format == "TIFF" else upright(small, orientation)


def _as_eight_bit(data: bytes, picture: Image.Image) -> Image.Image:
    """Converts more than 8 bits as `images.range: auto` would, since a finding's picture may have no record."""
    if not deep.is_deep(data, picture):
        return eight_bit(picture)
    samples = deep.read_samples(data, picture)
    levels = measure(samples)
    return to_eight_bits(samples, levels.range if levels else None)


def _encode(picture: Image.Image) -> Thumbnail:
    picture.info = {}
    for quality in _QUALITIES:
        buffer = io.BytesIO()
        picture.save(buffer, "JPEG", quality=quality)
        if buffer.tell() <= MAX_BYTES:
            break
    return Thumbnail("data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode(), *picture.size)
