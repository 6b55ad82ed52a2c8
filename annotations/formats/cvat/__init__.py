"""Reads CVAT's XML for images and for video, with one file for a job, a task or a project."""

import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

from boxwright import storage
from boxwright.annotations.base import TextParser, refuse_if_unreadable
from boxwright.annotations.formats.cvat.frames import NUMBERINGS
from boxwright.annotations.formats.cvat.meta import Video, read_videos
from boxwright.annotations.formats.cvat.shapes import ShapeReader, xml_attributes
from boxwright.annotations.formats.cvat.tracks import Tracks
from boxwright.annotations.listing import files_below, is_image_name, names_in
from boxwright.annotations.markup import Element, line_of, plain_tag, root_tag, stream_children
from boxwright.annotations.text import UnreadableError, decode_head, read_blocks
from boxwright.annotations.values import text_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Fragment, HasShapes, Note, StrayFault
from boxwright.schemas.objects import Annotation


class CvatParser(TextParser):
    suffixes = (".xml",)
    options: ClassVar[Mapping[str, Any]] = {**TextParser.options, "frames": {"type": "string", "enum": [*NUMBERINGS]}}

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return root_tag(decode_head(head)) == "annotations"

    def parse(self, path: str) -> Iterator[Fragment]:
        images, subset, shapes = 0, "", ShapeReader(self.boxes)
        folders = set(names_in(self.source.images).folders)
        names = posixpath.splitext(storage.name(path))[0], storage.unpacked_name(storage.parent(path))
        videos, tracks = list[Video](), None
        with refuse_if_unreadable(path):
            for element in stream_children(read_blocks(path, self.encoding)):
                if (tag := plain_tag(element.tag)) == "track":
                    tracks = tracks or Tracks(videos or [Video(names)], shapes)
                    tracks.add(element)
                if tag == "meta":  # A task or a job names its subset once, and a project on each image.
                    subset = text_of(element.findtext("*/subset"))
                    shapes.read_meta(element)
                    videos = read_videos(element, names)
                if tag == "image":
                    images += 1
                    yield self._image(element, subset, folders, shapes)
            if not (images or tracks) and any(video.has_end and not video.of_images for video in videos):
                tracks = Tracks(videos, shapes)
            if bool(images) == bool(tracks):
                found = "both <image> and <track> elements" if images else "no <image> or <track> element"
                raise UnreadableError(f"It has {found}.", "Check the source's `format`, or export it again.")
            if tracks:
                yield from tracks.annotations(self._image_files, self.source)
        if shapes.kinds:
            yield HasShapes(tuple(sorted(shapes.kinds)))
        yield from map(Note, sorted(shapes.notes))

    @cached_property
    def _image_files(self) -> list[str]:
        return sorted(name for name, _ in files_below(self.source.images) if is_image_name(name))

    def _image(self, element: Element, subset: str, folders: set[str], shapes: ShapeReader) -> Annotation | StrayFault:
        about, line = xml_attributes(element), line_of(element)
        if not (name := text_of(about.get("name"))):
            return StrayFault(Fault(Code.ANNOTATION_UNREADABLE, "An <image> has no name."), line)
        size = self.boxes.size(about.get("width"), about.get("height"))
        subset = text_of(about.get("subset")) or subset
        if subset in folders and name.partition("/")[0] not in folders:  # A project has a folder for each subset.
            name = f"{subset}/{name}"
        drawn = [shapes.read(each, size) for each in element if plain_tag(each.tag) != "tag"]  # A tag is the image's.
        return Annotation(name, shapes.objects(drawn), size, subset or None, line, labeller=f"line {line}")
