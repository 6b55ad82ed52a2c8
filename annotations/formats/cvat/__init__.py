"""Reads CVAT's XML for images, with one file for a task or a project. The file is never held whole."""

from collections.abc import Iterator

from boxwright.annotations.base import TextParser, refuse_if_unreadable
from boxwright.annotations.formats.cvat.shapes import ShapeReader, xml_attributes
from boxwright.annotations.listing import names_in
from boxwright.annotations.markup import Element, line_of, plain_tag, root_tag, stream_children
from boxwright.annotations.text import UnreadableError, decode_head, read_blocks
from boxwright.annotations.values import text_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Fragment, HasShapes, Note, StrayFault
from boxwright.schemas.objects import Annotation


class CvatParser(TextParser):
    suffixes = (".xml",)

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return root_tag(decode_head(head)) == "annotations"

    def parse(self, path: str) -> Iterator[Fragment]:
        images, subset, shapes = 0, "", ShapeReader(self.boxes)
        folders = set(names_in(self.source.images).folders)
        with refuse_if_unreadable(path):
            for element in stream_children(read_blocks(path, self.encoding)):
                if (tag := plain_tag(element.tag)) == "track":
                    raise UnreadableError(
                        "It has the tracks of 'CVAT for video', which name no image files.",
                        "Export the task as 'CVAT for images'.",
                    )
                if tag == "meta":  # A task or a job names its subset once, and a project on each image.
                    subset = text_of(element.findtext("*/subset"))
                    shapes.read_meta(element)
                if tag == "image":
                    images += 1
                    yield self._image(element, subset, folders, shapes)
            if not images:
                raise UnreadableError("It has no <image> element.", "Check the source's `format`.")
        if shapes.kinds:
            yield HasShapes(tuple(sorted(shapes.kinds)))
        yield from map(Note, sorted(shapes.notes))

    def _image(self, element: Element, subset: str, folders: set[str], shapes: ShapeReader) -> Annotation | StrayFault:
        about, line = xml_attributes(element), line_of(element)
        if not (name := text_of(about.get("name"))):
            return StrayFault(Fault(Code.ANNOTATION_UNREADABLE, "An <image> has no name."), line)
        size = self.boxes.size(about.get("width"), about.get("height"))
        subset = text_of(about.get("subset")) or subset
        if subset in folders and name.partition("/")[0] not in folders:  # A project has a folder for each subset.
            name = f"{subset}/{name}"
        return Annotation(name, shapes.objects(element, size), size, subset or None, line, labeller=f"line {line}")
