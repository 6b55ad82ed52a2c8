"""Finds out what an image file holds. That depends on the bytes and a few settings alone, so it can be cached."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

import google_crc32c
from msgspec import Struct
from msgspec.structs import replace
from PIL import Image

from boxwright.imaging import deep, jpeg, png, unreadable
from boxwright.imaging.errors import DamagedError, UnsupportedError, is_caused_by_the_file
from boxwright.imaging.fingerprint import LEAST_DECODED_SIDE, take_fingerprint
from boxwright.imaging.levels import Levels, measure, to_eight_bits
from boxwright.imaging.orientation import read_orientation
from boxwright.imaging.pictures import LONGEST_JPEG_SIDE, PILLOW, PIXEL_BUDGET, eight_bit, open_picture, reserve_pixels
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import Encoding

INSPECTION_VERSION = 3  # Raise it when the same bytes get another `Inspection`, if only another message.

_LOSSY = ("WEBP", "AVIF", "HEIF", "JPEG2000")


class InspectionOptions(NamedTuple):
    decode: bool  # If not, only images that will be encoded again are decoded.
    max_pixels: int
    max_side: int | None
    fingerprint: bool = False  # It makes every image be decoded.
    tiled: bool = False  # So does this, as any may be cut. The size of the tiles then plays no part.


class Inspection(Struct, frozen=True, array_like=True, gc=False):
    sha256: str = ""
    width: int = 0  # As stored.
    height: int = 0
    channels: int = 3
    orientation: int = 1
    encoding: Encoding = "jpeg"  # What a record will hold.
    unsuitable: str = ""  # What it is, if trainers cannot read it as it is.
    fault: Fault | None = None
    crc32c: int = 0
    deep: bool = False  # It has more than 8 bits a sample, or a sign.
    levels: Levels | None = None  # Of a deep image that is not flat.
    fingerprint: bytes | None = None  # If one was asked for.

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)


# Is offered an ordinary JPEG, with what its header tells. Returns whether it has decoded all of it, strictly.
Prerender = Callable[[bytes, Inspection], bool]


def inspect_bytes(data: bytes, options: InspectionOptions, prerender: Prerender | None = None) -> Inspection:
    """The result is the same with and without `prerender`."""
    sha256 = hashlib.sha256(data).hexdigest()
    try:
        if data.startswith(jpeg.SIGNATURE):
            found = _jpeg(data, sha256, options, prerender)
        else:
            found = _png(data, options) if data.startswith(png.SIGNATURE) else _other(data, options)
        return replace(found, sha256=sha256, crc32c=google_crc32c.value(data))
    except Exception as error:
        if not is_caused_by_the_file(error):
            raise
        return Inspection(sha256, fault=unreadable.explain(data, error))


def _jpeg(data: bytes, sha256: str, options: InspectionOptions, prerender: Prerender | None) -> Inspection:
    header = jpeg.read_header(data)
    pixels = _count_pixels(header.width, header.height, options)
    if max(header.width, header.height) > LONGEST_JPEG_SIDE:
        what = f"{header.width} × {header.height} pixels, and JPEG decoders read no side past {LONGEST_JPEG_SIDE:,}"
        raise UnsupportedError(what, code=Code.IMAGE_TOO_LARGE)
    unsuitable = "a CMYK JPEG" if header.channels == 4 else "" if header.ordinary else "a JPEG of a rare kind"
    orientation = 1
    if header.may_have_orientation:
        with PILLOW.applied():
            orientation = read_orientation(open_picture(data))
    elif options.tiled:
        open_picture(data)  # As cutting will. Pillow refuses some headers that the strict decoder takes.
    found = Inspection(sha256, header.width, header.height, min(header.channels, 3), orientation, "jpeg", unsuitable)
    reencoded = _will_be_reencoded(found, options)
    if not (options.decode or options.fingerprint or options.tiled or reencoded):
        return found
    # Where Pillow will re-encode it, Pillow must be able to decode it.
    with_pillow = reencoded and not (header.ordinary and _will_be_shrunk(found, options))
    if prerender and not with_pillow and prerender(data, found) and not options.fingerprint:
        return found
    least_side = LEAST_DECODED_SIDE if options.fingerprint else 1
    with PIXEL_BUDGET.reserve(pixels):
        gray = jpeg.decode(data, header, with_pillow=with_pillow, least_side=least_side)
        return replace(found, fingerprint=take_fingerprint(Image.fromarray(gray))) if options.fingerprint else found


@PILLOW.applied()
def _png(data: bytes, options: InspectionOptions) -> Inspection:
    chunks = png.read_chunks(data)
    orientation = 1
    if metadata := png.orientation_metadata(data, chunks):
        holder = Image.Image()  # The picture itself would be decoded in search of more.
        holder.info.update(metadata)
        orientation = read_orientation(holder)
    with _within_limit(png.open_png(data, chunks), options) as picture, reserve_pixels(data, picture):
        unsuitable = "a 16-bit PNG" if data[png.BIT_DEPTH_AT] == 16 else ""
        found = Inspection("", *picture.size, 3, orientation, "png", unsuitable)
        needs_pixels = options.fingerprint or options.tiled or _will_be_reencoded(found, options)
        if options.decode or needs_pixels:
            png.verify(data, chunks)
        return _decode(data, picture, found, options) if needs_pixels else found


def _other(data: bytes, options: InspectionOptions) -> Inspection:
    with _within_limit(open_picture(data), options) as picture, reserve_pixels(data, picture):
        lossy = picture.format in _LOSSY and not _is_lossless_webp(data)
        encoding: Encoding = "jpeg" if lossy else "png"
        found = Inspection("", 0, 0, 3, read_orientation(picture), encoding, f"in {picture.format} format")
        return _decode(data, picture, found, options)


def _within_limit(picture: Image.Image, options: InspectionOptions) -> Image.Image:
    _count_pixels(*picture.size, options)
    return picture


def _decode(data: bytes, picture: Image.Image, found: Inspection, options: InspectionOptions) -> Inspection:
    """Decodes the picture, to prove that writing can, and adds what only its pixels tell."""
    is_turned = picture.format == "TIFF" and found.orientation >= 5  # Pillow turns a TIFF as it loads.
    if deep.is_deep(data, picture):
        samples = deep.read_samples(data, picture)
        height, width, _ = samples.values.shape
        found = replace(found, deep=True, levels=(levels := measure(samples)))
        if options.fingerprint:
            picture = to_eight_bits(samples, (levels.low, levels.high) if levels else None)
    elif picture.mode == "RGBA":  # As large aerial images often are. A copy without the alpha would double the memory.
        picture.load()
        width, height = picture.size
    else:
        width, height = (picture := eight_bit(picture)).size
    if options.fingerprint:
        found = replace(found, fingerprint=take_fingerprint(picture))
    if is_turned:
        width, height = height, width
    return replace(found, width=width, height=height)


def _is_lossless_webp(data: bytes) -> bool:
    position = 12
    while data.startswith(b"RIFF") and (kind := data[position : position + 4]) not in (b"", b"VP8 "):
        if kind == b"VP8L":
            return True
        position += 8 + (int.from_bytes(data[position + 4 : position + 8], "little") + 1 & ~1)
    return False


def _count_pixels(width: int, height: int, options: InspectionOptions) -> int:
    if width * height > options.max_pixels:
        what = f"{width} × {height} pixels, past the limit of {options.max_pixels:,}"
        raise UnsupportedError(what, code=Code.IMAGE_TOO_LARGE)
    if not width * height:
        raise DamagedError(f"its header gives the size {width} × {height}")
    return width * height


def _will_be_reencoded(found: Inspection, options: InspectionOptions) -> bool:
    return _will_be_shrunk(found, options) or found.orientation != 1 or bool(found.unsuitable)


def _will_be_shrunk(found: Inspection, options: InspectionOptions) -> bool:
    return options.max_side is not None and max(found.width, found.height) > options.max_side
