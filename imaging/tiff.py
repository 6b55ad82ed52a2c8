"""Reads the values of a deep TIFF.

Pillow drops the low byte of 16-bit colour, misreads planes, signs and compressed big-endian numbers, and lacks most
layouts of floats. So it is told that the file is 8-bit gray, which has it only unpack the bytes, and NumPy reads those.
"""

import io
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from boxwright.imaging.errors import DamagedError, UnsupportedError
from boxwright.imaging.orientation import read_orientation

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0")
WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_TYPES = {  # By SampleFormat and BitsPerSample.
    (1, 16): "u2", (1, 32): "u4", (1, 64): "u8",
    (2, 8): "i1", (2, 16): "i2", (2, 32): "i4", (2, 64): "i8",
    (3, 16): "f2", (3, 32): "f4", (3, 64): "f8",
}  # fmt: skip
_UNPREDICTED = (1, 32773)  # No compression, and PackBits.
_PREDICTED = (5, 8, 32946, 34925, 50000)  # LZW, Deflate twice, LZMA and Zstandard.
_DIFFERENCES, _FLOAT_DIFFERENCES = 2, 3
_PREMULTIPLIED, _ALPHA = 1, 2
_MOST_SAMPLES = 6  # In a pixel, as for Pillow.
_PREVIEW = 1
_LONG = 4
_BYTES_AT_ONCE = 1 << 20


class _Layout(NamedTuple):
    sample: np.dtype[Any]
    colours: int  # 1 or 3.
    samples: int  # In a pixel: the colours, then any others.
    predictor: int


class TiffFile(TiffImagePlugin.TiffImageFile):
    """Also opens the deep layouts that Pillow lacks. Where there is a `layout`, `read_values` replaces `load`."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.layout: _Layout | None = None
        super().__init__(io.BytesIO(data))

    def _setup(self) -> None:
        tags = self.tag_v2
        if number(tags, Tag.NewSubfileType, 0) & _PREVIEW and Tag.SubIFDs in tags:
            raise UnsupportedError("a camera raw file, of which boxwright could read only the preview")
        samples, planar = number(tags, Tag.SamplesPerPixel, 1), number(tags, Tag.PlanarConfiguration, 1) != 1
        if samples > _MOST_SAMPLES and not planar:
            raise DamagedError("the TIFF has too many samples in a pixel")  # Pillow would also log that.
        # Of several bands with no stated meaning, none can be called the picture.
        has_alpha = number(tags, Tag.ExtraSamples, 0) in (_PREMULTIPLIED, _ALPHA)
        is_gray = number(tags, Tag.PhotometricInterpretation, 1) in (WHITE_IS_ZERO, _BLACK_IS_ZERO)
        if is_gray and planar and samples > 1 + has_alpha:
            raise DamagedError("the TIFF has several gray bands")  # Newer Pillow would take the first.
        self.layout = layout = _deep_layout(tags)
        try:
            super()._setup()
        except SyntaxError:
            if not layout or layout.samples > layout.colours + has_alpha:
                raise
            self._mode = "RGB" if layout.colours == 3 else "L"


def numbers(tags: Mapping[int, Any], tag: int) -> tuple[int, ...]:
    """Returns a tag's values, or none if it is absent or holds anything but counts and offsets."""
    value = tags.get(tag, ())
    values = value if isinstance(value, tuple) else (value,)
    return values if all(isinstance(each, int) and 0 <= each < 1 << 32 for each in values) else ()


def number(tags: Mapping[int, Any], tag: int, default: int) -> int:
    return next(iter(numbers(tags, tag)), default)


def _deep_layout(tags: TiffImagePlugin.ImageFileDirectory_v2) -> _Layout | None:
    kinds, bits = set(numbers(tags, Tag.SampleFormat)) or {1}, set(numbers(tags, Tag.BitsPerSample))
    name = _TYPES.get((min(kinds), min(bits))) if len(kinds) == len(bits) == 1 else None
    colours = {WHITE_IS_ZERO: 1, _BLACK_IS_ZERO: 1, _RGB: 3}.get(number(tags, Tag.PhotometricInterpretation, 1))
    samples, compression = number(tags, Tag.SamplesPerPixel, 1), number(tags, Tag.Compression, 1)
    predictor = number(tags, Tag.Predictor, 1) if compression in _PREDICTED else 1
    if name and colours and colours <= samples and compression in _UNPREDICTED + _PREDICTED and 1 <= predictor <= 3:
        return _Layout(np.dtype(("<" if tags.prefix == b"II" else ">") + name), colours, samples, predictor)
    return None


def read_values(picture: TiffFile) -> NDArray[Any]:
    """Returns rows, columns and one or three colours, turned upright as Pillow turns every TIFF."""
    data, tags, layout, orientation = picture.data, picture.tag_v2, picture.layout, read_orientation(picture)
    assert layout
    premultiplied = number(tags, Tag.ExtraSamples, 0) == _PREMULTIPLIED and layout.samples > layout.colours
    if number(tags, Tag.PlanarConfiguration, 1) == 2:
        wanted = range(layout.colours + premultiplied)
        values = np.dstack([_read_plane(data, tags, layout, plane, layout.samples) for plane in wanted])
    else:
        values = _read_plane(data, tags, layout, 0, 1)
    values, others = np.split(values, [layout.colours], axis=2)
    if premultiplied and layout.sample.kind == "u":
        opaque = np.iinfo(layout.sample).max
        for row, alpha in zip(values, others[..., :1], strict=True):
            row[:] = np.minimum(row * (opaque / np.maximum(alpha, 1)), opaque)
    if layout.sample.kind == "f" and layout.sample.itemsize == 2:  # It cannot hold the numbers it is compared with.
        values = values.astype(np.float32)
    values = values.swapaxes(0, 1) if orientation >= 5 else values
    return values[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _read_plane(data: bytes, tags: Mapping[int, Any], layout: _Layout, plane: int, planes: int) -> NDArray[Any]:
    width, height = number(tags, Tag.ImageWidth, 0), number(tags, Tag.ImageLength, 0)
    tiled, samples = Tag.TileOffsets in tags, layout.samples // planes
    block_width = number(tags, Tag.TileWidth, 0) if tiled else width
    pixel_bytes = samples * layout.sample.itemsize
    if not 0 < block_width * pixel_bytes < 1 << 28 or (block_width - width) * height > 1 << 26:
        raise DamagedError(f"the TIFF's tiles or rows are {block_width} pixels wide")
    whole_width = width + -width % block_width  # A predictor runs over the last tile's padding too.
    kept = (Tag.Compression, Tag.FillOrder, Tag.TileLength if tiled else Tag.RowsPerStrip)
    as_gray = {tag: numbers(tags, tag) for tag in kept} | {
        Tag.ImageWidth: (whole_width * pixel_bytes,),
        Tag.ImageLength: (height,),
        Tag.TileWidth: (block_width * pixel_bytes,) if tiled else (),
        Tag.BitsPerSample: (8,),
        Tag.PhotometricInterpretation: (_BLACK_IS_ZERO,),
    }
    for tag in (Tag.TileOffsets, Tag.TileByteCounts) if tiled else (Tag.StripOffsets, Tag.StripByteCounts):
        blocks = numbers(tags, tag)
        as_gray[tag] = blocks[len(blocks) * plane // planes : len(blocks) * (plane + 1) // planes]
    with io.BytesIO(_with_tags(data, as_gray)) as file:  # Closing it frees the copy.
        gray = Image.open(file, formats=["TIFF"])
        gray.load()
    values = np.empty((height, width, samples), layout.sample.newbyteorder("="))
    step = 1 + _BYTES_AT_ONCE // gray.width  # In bands, as each step makes a copy.
    for top in range(0, height, step):
        band = gray.crop((0, top, gray.width, min(top + step, height)))
        rows = np.asarray(band).reshape(-1, block_width * pixel_bytes)
        values[top : top + step] = _undo_predictor(rows, layout, samples).reshape(-1, whole_width, samples)[:, :width]
    return values


def _undo_predictor(rows: NDArray[np.uint8], layout: _Layout, samples: int) -> NDArray[Any]:
    """Turns each row of a strip or tile from bytes into numbers, in the machine's byte order."""
    sample, native = layout.sample, layout.sample.newbyteorder("=")
    if layout.predictor == _DIFFERENCES:
        steps = rows.view(f"{sample.byteorder}u{sample.itemsize}").reshape(len(rows), -1, samples)
        return steps.cumsum(axis=1, dtype=f"u{sample.itemsize}").view(native)
    if layout.predictor == _FLOAT_DIFFERENCES:  # A row holds each number's highest byte, then each one's second...
        rows = rows.reshape(len(rows), -1, samples).cumsum(axis=1, dtype=np.uint8)
        rows = np.ascontiguousarray(rows.reshape(len(rows), sample.itemsize, -1).swapaxes(1, 2))
        sample = sample.newbyteorder(">")
    return rows.view(sample).astype(native, copy=False)


def _with_tags(data: bytes, tags: Mapping[Tag, Sequence[int]]) -> bytes:
    """Returns a TIFF that has only these tags, and then all of `data`, into which their offsets point."""
    given = sorted((tag, values) for tag, values in tags.items() if values)
    lists_start = 14 + 12 * len(given)
    data_start = lists_start + sum(4 * len(values) for _, values in given)
    entries, lists = b"", b""
    for tag, values in given:
        if tag in (Tag.StripOffsets, Tag.TileOffsets):
            values = [min(offset, len(data)) + data_start for offset in values]
        entries += struct.pack("<HHII", tag, _LONG, len(values), lists_start + len(lists) if values[1:] else values[0])
        lists += struct.pack(f"<{len(values)}I", *values)
    return b"".join((b"II*\0", struct.pack("<IH", 8, len(given)), entries, bytes(4), lists, data))
