"""Says why a file could not be decoded: it is damaged, or it is a kind of picture that we cannot read."""

import io
import operator
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import simplejpeg
from PIL import Image, TiffImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from boxwright.imaging import heif, jpeg, tiff
from boxwright.imaging.errors import DamagedError, UnsupportedError
from boxwright.imaging.pictures import PILLOW
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.text import counted, printable, quoted

# By how they start. We cannot tell whether the rest of such a file is sound.
_OTHER_FORMATS = {
    "a JPEG XL picture": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "a JPEG XR picture": rb"II\xbc\x01",
    "a DICOM file": rb".{128}DICM",
    "a camera raw file": rb"II\*\0.{4}CR\x02|II.{4}HEAPCCDR|.{4}ftypcrx |FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb",
    "a big-endian BigTIFF": rb"MM\0\+",
    "a BMP that holds a JPEG or PNG": rb"BM.{12}[\x28\x6c\x7c]\0{3}.{12}[\x04\x05]\0{3}",
    "a Photoshop file": rb"8BPS",
    "a GIMP file": rb"gimp xcf ",
    "an OpenEXR picture": rb"v/1\x01",
    "a Radiance HDR picture": rb"#\?(?:RADIANCE|RGBE)",
    "a FITS file": rb"SIMPLE  =",
    "a NITF file": rb"NITF0",
    "a NumPy array": rb"\x93NUMPY",
    "a PAM or colour PFM picture": rb"P[7F]\s",
    "a QOI picture": rb"qoif",
    "a DDS texture": rb"DDS \|",
    "a PCX picture": rb"\x0a[\0\x02\x03\x05]\x01[\x01\x02\x04\x08]",
    "an SGI picture": rb"\x01\xda[\0\x01][\x01\x02]",
    "a Sun raster picture": rb"\x59\xa6\x6a\x95",
    "a Targa picture": rb".\0[\x02\x03\x0a\x0b]\0{9}.{4}[\x08\x10\x18\x20]",
    "a Windows icon": rb"\0\0\x01\0[^\0]\0",
    "an SVG drawing": rb"\s*(?:<[?!][^>]*>\s*){0,4}<svg\b",
    "a PDF document": rb"%PDF-",
}
_JPEG_CODINGS = {0xCB: "an arithmetic-coded lossless JPEG", jpeg.JPEG_LS: "a JPEG-LS picture"}
_HIERARCHY = b"\xff\xde"
_TIFF_COMPRESSIONS = {
    33003: "JPEG 2000", 33005: "JPEG 2000", 34712: "JPEG 2000", 34887: "LERC", 34933: "PNG", 22610: "JPEG XR",
    34934: "JPEG XR", 50001: "WebP", 50002: "JPEG XL", 52546: "JPEG XL",
}  # fmt: skip
_ZSTANDARD = 50000
_TIFF_SAMPLES = {1: "integers", 2: "signed integers", 3: "floats", 5: "complex integers", 6: "complex floats"}
_TIFF_COLOURS = {0: "gray", 1: "gray", 2: "RGB", 3: "palette", 4: "mask", 5: "CMYK", 6: "YCbCr", 8: "Lab", 9: "Lab"}
_SENSOR_DATA = (32803, 34892)  # The photometric interpretations of camera raw files.


@PILLOW.applied()
def explain(data: bytes, error: Exception) -> Fault:
    """Returns the fault for a file whose decoding raised `error`."""
    if isinstance(error, UnsupportedError):
        return Fault(Code.IMAGE_UNSUPPORTED, f"It is {error.kind}.", error.remedy)
    if kind := _other_format(data, error) or _rare_jpeg(data) or _rare_tiff(data):
        return Fault(Code.IMAGE_UNSUPPORTED, f"It is {kind}, which boxwright cannot read.")
    if not data:
        return Fault(Code.IMAGE_CORRUPT, "The file is empty.")
    if isinstance(error, UnidentifiedImageError):
        start = quoted(data[:16].decode("ascii", "backslashreplace"))
        return Fault(Code.IMAGE_CORRUPT, f"The file is not an image that can be decoded: it starts with {start}.")
    return Fault(Code.IMAGE_CORRUPT, f"The image cannot be decoded: {printable(str(error).strip()).rstrip('.')}.")


def _other_format(data: bytes, error: Exception) -> str | None:
    if data[4:11] == b"ftypavi" and "AVIF" not in Image.OPEN:
        return "an AVIF picture"
    if heif.is_heif(data) and re.search("Unsupported feature|No decoding plugin", str(error)):
        return "a HEIF picture in a rare coding"
    return next((kind for kind, start in _OTHER_FORMATS.items() if re.match(start, data[:1024], re.DOTALL)), None)


def _rare_jpeg(data: bytes) -> str | None:
    if not data.startswith(jpeg.SIGNATURE):
        return None
    try:
        header = jpeg.read_header(data)
    except DamagedError:
        return None
    if header.coding in _JPEG_CODINGS:
        return _JPEG_CODINGS[header.coding]
    if any(data.startswith(_HIERARCHY, table.start) for table in header.tables):
        return "a hierarchical JPEG"
    if header.bits != 8 and header.bits in (range(2, 17) if header.lossless else (12,)):
        return f"a {header.bits}-bit {'lossless ' * header.lossless}JPEG"
    if not header.height and data.find(b"\xff\xdc\0\x04", header.scan) > 0:
        return "a JPEG that gives its height after its pixels"
    with suppress(ValueError, KeyError):
        if header.lossless and simplejpeg.decode_jpeg_header(data)[2] in ("YCbCr", "YCCK"):
            return "a lossless JPEG in YCbCr"
    return None


def _rare_tiff(data: bytes) -> str | None:
    if not data.startswith(tiff.SIGNATURES) or not _is_whole_tiff(tags := _tiff_tags(data), len(data)):
        return None
    compression, colours = tiff.number(tags, Tag.Compression, 1), tiff.number(tags, Tag.PhotometricInterpretation, 1)
    if colours in _SENSOR_DATA:
        return "a camera raw file"
    if compression in _TIFF_COMPRESSIONS or compression not in TiffImagePlugin.COMPRESSION_INFO:
        return f"a TIFF with {_TIFF_COMPRESSIONS.get(compression, f'type {compression}')} compression"
    if compression == _ZSTANDARD and not _has_zstandard():
        return "a TIFF with Zstandard compression"
    with suppress(SyntaxError, ValueError, OSError):
        tiff.TiffFile(data)
        return None  # The layout can be read, so the fault lies in the pixels.
    bits, count = tiff.number(tags, Tag.BitsPerSample, 1), tiff.number(tags, Tag.SamplesPerPixel, 1)
    if not (count and 0 < bits <= 128):
        return None
    samples = _TIFF_SAMPLES.get(tiff.number(tags, Tag.SampleFormat, 1), "samples")
    space = _TIFF_COLOURS.get(colours, f"colour space {colours}")
    return f"a TIFF with {counted(count, 'band')} of {bits}-bit {samples} ({space})"


@cache
def _has_zstandard() -> bool:
    """Some builds of Pillow lack it, and only trying tells."""
    try:
        Image.new("L", (1, 1)).save(io.BytesIO(), "TIFF", compression="zstd")
    except OSError:
        return False
    return True


def _tiff_tags(data: bytes) -> Mapping[int, Any]:
    """Returns the first picture's tags, or none if they cannot be read."""
    with suppress(Exception):  # Only Pillow runs here, and it raises all kinds on damaged input.
        tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if data.startswith(b"II+") else 8])
        file = io.BytesIO(data)
        file.seek(tags.next)
        tags.load(file)
        return dict(tags)
    return {}


def _is_whole_tiff(tags: Mapping[int, Any], size: int) -> bool:
    offsets = tiff.numbers(tags, Tag.StripOffsets) or tiff.numbers(tags, Tag.TileOffsets)
    counts = tiff.numbers(tags, Tag.StripByteCounts) or tiff.numbers(tags, Tag.TileByteCounts)
    if not (tiff.number(tags, Tag.ImageWidth, 0) and tiff.number(tags, Tag.ImageLength, 0) and offsets):
        return False
    return len(offsets) == len(counts) and max(map(operator.add, offsets, counts)) <= size
