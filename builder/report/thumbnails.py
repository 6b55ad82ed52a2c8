"""Small JPEGs of the dataset's pictures, or the reason why there is none."""

import base64
import hashlib
import io
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from PIL import Image

from boxwright.imaging import deep, jpeg
from boxwright.imaging.levels import measure, to_eight_bits
from boxwright.imaging.pictures import eight_bit, open_picture, reserve_pixels
from boxwright.imaging.render import render, upright
from boxwright.pipelines.context import RunContext
from boxwright.schemas.errors import BoxwrightError
from boxwright.schemas.limits import MAX_IMAGE_BYTES
from boxwright.schemas.objects import ImageFile, Rendition
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_ahead

LONGER_SIDE = 320
MAX_BYTES = 20_000
_QUALITIES = (78, 60, 40, 20, 5)  # Tried in turn, until the thumbnail fits.
_REMOTE_THREADS = 16


class Subject(NamedTuple):
    """What to picture: a file as it is, or, with a rendition and a digest, the record that was made from it."""

    file: ImageFile
    orientation: int = 1
    rendition: Rendition | None = None
    sha256: str | None = None


class Thumbnail(NamedTuple):
    url: str = ""
    width: int = 4
    height: int = 3
    excuse: str = ""  # Why there is no `url`.


def make_thumbnails(subjects: Iterable[Subject], max_pixels: int, context: RunContext) -> dict[Subject, Thumbnail]:
    distinct = list(dict.fromkeys(subjects))
    remote = any(context.takes_a_request(subject.file) for subject in distinct)
    threads = _REMOTE_THREADS if remote else core_count() + 1
    made = map_ahead(partial(_thumbnail, max_pixels=max_pixels, context=context), distinct, threads)
    return dict(zip(distinct, made, strict=True))


def _thumbnail(subject: Subject, max_pixels: int, context: RunContext) -> Thumbnail:
    if subject.file.size > MAX_IMAGE_BYTES:
        return Thumbnail(excuse="Too large to show")
    try:
        data = context.fetch_image(subject.file)
    except BoxwrightError:  # A missing illustration is no reason to lose the build.
        return Thumbnail(excuse="Could not be read")
    if subject.sha256 and hashlib.sha256(data).hexdigest() != subject.sha256:
        return Thumbnail(excuse="Changed since it was checked")
    try:
        data = render(data, subject.rendition) if subject.rendition else _with_ending(data)
        with open_picture(data) as picture:
            if picture.width * picture.height > max_pixels:
                return Thumbnail(excuse="Too large to show")
            return _encode(_shrink(data, picture, subject.orientation))
    except Exception:  # Pillow's decoders raise nearly anything on damaged files.
        return Thumbnail(excuse="Cannot be decoded")


def _with_ending(data: bytes) -> bytes:
    """With an end marker, a JPEG that was cut short decodes as far as it goes, and shows its damage."""
    return data + b"\xff\xd9" if data.startswith(b"\xff\xd8") else data


def _shrink(data: bytes, picture: Image.Image, orientation: int) -> Image.Image:
    scale = min(1, LONGER_SIDE / max(picture.size))
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    with reserve_pixels(data, picture):  # A progressive JPEG needs it all, at any scale.
        extent = jpeg.draft(picture, jpeg.read_header(data), size) if picture.format in ("JPEG", "MPO") else None
        small = _visible(data, picture).resize(size, Image.Resampling.HAMMING, extent, reducing_gap=2)
    # Pillow turns a TIFF by itself as it loads.
    return small if picture.format == "TIFF" else upright(small, orientation)


def _visible(data: bytes, picture: Image.Image) -> Image.Image:
    """A finding's picture may have no record, so a deep one is shown as `images.range: auto` would store it."""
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
