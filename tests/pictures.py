"""Writes, byte by byte, the kinds of image file that Pillow cannot write."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

from boxwright.imaging.inspection import InspectionOptions, inspect_bytes
from boxwright.imaging.render import render
from boxwright.pipelines.checks.options import CheckOptions
from boxwright.pipelines.checks.rendition import plan_rendition
from boxwright.schemas.config import Images
from tests.workspace import CAT, voc_xml

FULL = InspectionOptions(True, 10**7, None)
GROUND, THING = (38, 78), (10, 20)  # A row and a column in each part of a `scene`.


def scene(ground, thing, kind="u2"):
    """80 x 40 pixels of `ground`, with `thing` in the box of CAT. Both are numbers, or both are colours."""
    values = np.full((40, 80, *np.shape(ground)), ground, kind)
    values[4:24, 8:40] = thing
    return values


def stored(data, **images):
    """The pixels that a record would hold, and each finding's message by its code."""
    found = inspect_bytes(data, FULL)
    assert found.fault is None
    options = CheckOptions(images=Images(**images))
    rendition, faults = plan_rendition(found, *found.upright_size, options, on_stored_pixels=False)
    pixels = np.asarray(Image.open(io.BytesIO(render(data, rendition))))
    return pixels, {fault.code: fault.message for fault in faults}


def add_image(workspace, name, data, size=(80, 40)):
    workspace.write(f"images/{name}", data)
    workspace.write(f"annotations/{name}.xml", voc_xml(name, [CAT], size))


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(values, before=b"", after=b""):
    height, width, channels = np.atleast_3d(values).shape
    header = struct.pack(">IIBBBBB", width, height, 8 * values.itemsize, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    rows = b"".join(b"\0" + row.tobytes() for row in values.astype(values.dtype.newbyteorder(">")))
    parts = chunk(b"IHDR", header), before, chunk(b"IDAT", zlib.compress(rows)), after, chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def segment(marker, body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body


def jpeg_frame(marker, width, height, channels=1, bits=8):
    components = b"".join(bytes([name, 0x11, 0]) for name in b"RGBK"[:channels])
    return segment(marker, struct.pack(">BHHB", bits, height, width, channels) + components)


def jpeg_scan(channels, first, last):
    return segment(
        0xDA, bytes([channels, *(byte for name in b"RGBK"[:channels] for byte in (name, 0)), first, last, 0])
    )


def lossless_jpeg(values, bits=8, extra=b""):
    """Each sample is predicted by its left neighbour. A difference of n bits has the five-bit code n."""
    values = np.atleast_3d(values).astype(int)
    height, width, channels = values.shape
    predicted = np.roll(values, 1, axis=1)
    predicted[1:, 0], predicted[0, 0] = values[:-1, 0], 1 << bits - 1
    code = ""
    for difference in (values - predicted).ravel().tolist():
        size = abs(difference).bit_length()
        code += f"{size:05b}" + (f"{(difference - (difference < 0)) % (1 << size):0{size}b}" if size else "")
    code += "1" * (-len(code) % 8)
    coded = int(code, 2).to_bytes(len(code) // 8).replace(b"\xff", b"\xff\0")
    table = segment(0xC4, bytes([0, 0, 0, 0, 0, 17, *[0] * 11, *range(17)]))
    frame = jpeg_frame(0xC3, width, height, channels, bits)
    return b"\xff\xd8" + extra + frame + table + jpeg_scan(channels, 1, 0) + coded + b"\xff\xd9"


def tiff(values, order="<", *, deflate=False, planar=False, tile=None, predictor=1, tags=None):
    """`tags` adds or replaces tags, by number. Strips have 16 rows."""
    values = np.atleast_3d(values)
    height, width, channels = values.shape
    blocks = []
    for plane in np.split(values, channels, axis=2) if planar else [values]:
        if tile:
            plane = np.pad(plane, ((0, -height % tile), (0, -width % tile), (0, 0)))
        rows, columns = (tile, tile) if tile else (16, width)
        for top in range(0, height, rows):
            for left in range(0, width, columns):
                block = _predicted(plane[top : top + rows, left : left + columns], order, predictor)
                blocks.append(zlib.compress(block) if deflate else block)
    sizes = [len(block) for block in blocks]
    offsets = [1024 + sum(sizes[:number]) for number in range(len(sizes))]
    fields = {
        256: [width],
        257: [height],
        258: [8 * values.itemsize] * channels,
        259: [8 if deflate else 1],
        262: [2 if channels >= 3 else 1],
        277: [channels],
        284: [2 if planar else 1],
        317: [predictor],
        339: [" uif".index(values.dtype.kind)] * channels,
        **({338: [2]} if channels in (2, 4) else {}),
        **({322: [tile], 323: [tile], 324: offsets, 325: sizes} if tile else {273: offsets, 278: [16], 279: sizes}),
        **(tags or {}),
    }
    entries, overflow = b"", b""
    for tag, value in sorted(fields.items()):
        kind, body = (2, value) if isinstance(value, bytes) else (4, struct.pack(f"{order}{len(value)}I", *value))
        if len(body) > 4:
            body, overflow = struct.pack(f"{order}I", 14 + 12 * len(fields) + len(overflow)), overflow + body
        entries += struct.pack(f"{order}HHI4s", tag, kind, len(value), body)
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(fields))
    return (header + entries + bytes(4) + overflow).ljust(1024, b"\0") + b"".join(blocks)


def _predicted(block, order, predictor):
    rows, _, channels = block.shape
    if predictor == 3:  # A row holds the first byte of every sample, then the second, and so on.
        big = block.astype(block.dtype.newbyteorder(">")).view("u1")
        block = big.reshape(rows, -1, block.itemsize).swapaxes(1, 2).reshape(rows, -1, channels)
    if predictor > 1:
        block = np.diff(block, axis=1, prepend=np.zeros_like(block[:, :1]))
    return block.astype(block.dtype.newbyteorder(order)).tobytes()
