"""Reads LabelMe's JSON, which AnyLabeling writes too: a file for each image, which may hold the image as well."""

import base64
import re
from collections.abc import Iterator

from boxwright.annotations.base import FilePerImageParser
from boxwright.annotations.formats.labelme.shapes import ShapeReader
from boxwright.annotations.json_stream import decode_document, with_plain_keys
from boxwright.annotations.text import UnreadableError, decode_head, read_whole
from boxwright.annotations.values import text_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Fragment, HasShapes, Note
from boxwright.schemas.objects import Annotation

_KEY = re.compile(r'"shapes"\s*:\s*\[|"image(?:Data|Path)"\s*:')
_IMAGE_DATA = re.compile(r'"imageData"\s*:\s*"(?:data:[^,"]*,)?([^"]*)"', re.IGNORECASE)
_NO_OBJECTS = ("__ignore__", "_background_")  # LabelMe reserves these labels.


class LabelMeParser(FilePerImageParser):
    suffixes = (".json",)

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return _KEY.search(decode_head(head)) is not None

    @classmethod
    def embedded_image(cls, path: str) -> bytes:
        try:
            # Base64 is ASCII, so the file's legacy encoding, which is not known here, does not matter.
            found = _IMAGE_DATA.search(read_whole(path, "latin-1"))
            return base64.b64decode(decode_document(f'"{found[1]}"')) if found else b""
        except (UnreadableError, ValueError):
            return b""

    def read(self, text: str, path: str) -> Iterator[Fragment]:
        about = with_plain_keys(decode_document(text))
        if not isinstance(about.get("shapes"), list):
            raise UnreadableError(
                "The file has no `shapes` list, so it is not LabelMe's.", "Move it out of the annotations folder."
            )
        shapes = list(map(with_plain_keys, about["shapes"]))
        numbered = [(f"shape {n}", shape) for n, shape in enumerate(shapes, 1) if shape.get("label") not in _NO_OBJECTS]
        size = self.boxes.size(about.get("imagewidth"), about.get("imageheight"))
        reader = ShapeReader(self.boxes, size)
        boxes = reader.objects(numbered)
        if reader.kinds:
            yield HasShapes(tuple(sorted(reader.kinds)))
        if len(numbered) < len(shapes):
            yield Note(f"LabelMe's {' and '.join(_NO_OBJECTS)} regions are not objects, and were left out.")
        yield from map(Note, sorted(reader.notes))
        yield Annotation(
            name=text_of(about.get("imagepath")) or None,
            boxes=boxes,
            size=size,
            stem=self.stem(path),
            embedded=bool(about.get("imagedata")),
            fault=Fault(Code.IMAGE_EMPTIED, "It has only regions to ignore.") if shapes and not numbered else None,
        )
