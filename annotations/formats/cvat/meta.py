"""Reads CVAT's <meta>: the labels' skeletons and types of attribute, and the frames of each video."""

import html
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from boxwright.annotations.markup import Element, fields, plain_tag
from boxwright.annotations.values import finite_or_none, integer_of, label_of, text_of
from boxwright.schemas.shapes import Skeleton
from boxwright.schemas.text import quoted

_SVG_VALUE = re.compile(r"""data-(node-id|node-from|node-to|label-name)=(?:"([^"]*)"|'([^']*)')""")
_CHECKBOX = {"true": True, "false": False}
_STEP = re.compile(r"step\s*=\s*([1-9][0-9]{0,8})")
_MOST_FRAMES = 1 << 40


class Video(NamedTuple):
    """A task or a job."""

    names: tuple[str, ...]  # What the folder or the files of its frames may be named after.
    id: str = ""
    subset: str = ""
    frames: range = range(_MOST_FRAMES)  # As its tracks number them.
    size: tuple[float, float] = (0, 0)
    of_images: bool = False  # It was made of image files, which keep their names.
    offset: int = 0  # What a project adds to the video's own frame numbers.
    job_of: str = ""  # For a job: when its task was created, which is all that it says of the task.

    @property
    def has_end(self) -> bool:
        return len(self.frames) < _MOST_FRAMES

    def alone(self) -> "Video":
        """Returns it with the frame numbers that it has outside its project."""
        start, stop = self.frames.start - self.offset, self.frames.stop - self.offset
        return self._replace(frames=range(start, stop, self.frames.step), offset=0)


def read_videos(meta: Element, names: tuple[str, ...]) -> list[Video]:
    """`names` are the file's and its folder's. A project numbers each subset's frames in one run, task after task."""
    videos, offsets = [], Counter[str]()
    for task in [*_below(meta, "task"), *_below(meta, "job")]:
        about = {name: text_of(text) for name, text in fields(task).items()}
        subset, count = about.get("subset", ""), integer_of(about.get("size"))
        offset, is_job = offsets[subset], plain_tag(task.tag) == "job"
        start = offset + (integer_of(about.get("start_frame")) or 0)
        step = int(found[1]) if (found := _STEP.search(about.get("frame_filter", ""))) else 1
        offsets[subset] = start + step * (count if count and 0 < count < _MOST_FRAMES else _MOST_FRAMES)
        size = fields(next(_below(meta if is_job else task, "original_size"), task))
        width, height = (finite_or_none(size.get(side), None) or 0 for side in ("width", "height"))
        videos.append(
            Video(
                names=(*(posixpath.splitext(about.get(key, ""))[0] for key in ("source", "name")), *names),
                id=about.get("id", ""),
                subset=subset,
                frames=range(start, offsets[subset], step),
                size=(width, height),
                of_images=about.get("mode") == "annotation",
                offset=offset,
                job_of=about.get("created", "") if is_job else "",
            )
        )
    return videos


class Labels:
    """Knows no label until it has read a <meta>."""

    def __init__(self) -> None:
        self.skeletons: dict[str, Skeleton] = {}  # By label.
        self._input_types: dict[tuple[str, str], str] = {}  # By label and attribute.

    def read_attributes(self, meta: Element) -> None:
        for label in _below(meta, "label"):
            if not label_of((about := fields(label)).get("parent")):  # A sublabel may share its name with a label.
                for attribute in map(fields, _below(label, "attribute")):
                    key = label_of(about.get("name")), label_of(attribute.get("name"))
                    self._input_types[key] = text_of(attribute.get("input_type")).lower()

    def read_skeletons(self, meta: Element, notes: set[str]) -> None:
        sublabels: defaultdict[str, dict[str, None]] = defaultdict(dict)  # By parent, in order and each once.
        drawings = {}
        for label in map(fields, _below(meta, "label")):
            if parent := label_of(label.get("parent")):
                sublabels[parent][label_of(label.get("name"))] = None
            else:
                drawings[label_of(label.get("name"))] = label.get("svg") or ""
        for name, points in sublabels.items():
            edges = list(dict.fromkeys(_edges(drawings.get(name, ""), tuple(points))))
            self.skeletons[name] = Skeleton(tuple(points), tuple(filter(None, edges)))
            if None in edges:
                notes.add(f"Edges of the skeleton {quoted(name)} that end at none of its points were left out.")

    def typed(self, label: str, name: str, text: str, decimal: str | None) -> object:
        """Returns an attribute's value in its declared type. Text that does not fit the type stays text."""
        input_type = self._input_types.get((label, name))
        if input_type not in ("number", "checkbox"):
            return text
        if not text:
            return None
        if input_type == "checkbox":
            return _CHECKBOX.get(text.lower(), text)
        number = finite_or_none(text, decimal)
        whole = integer_of(text)
        return text if number is None else whole if whole is not None and float(whole) == number else number


def _below(element: Element, tag: str) -> Iterator[Element]:
    return (each for each in element.iterdescendants() if plain_tag(each.tag) == tag)


def _edges(svg: str, names: tuple[str, ...]) -> Iterator[tuple[int, int] | None]:
    """Yields each line of the drawing, or None if an end is unknown. Lines name nodes, and circles name those."""
    tags = [{key: one or other for key, one, other in _SVG_VALUE.findall(tag)} for tag in svg.split("<")]
    indexes = {name: index for index, name in enumerate(names)}
    nodes = {
        tag["node-id"]: indexes.get(label_of(html.unescape(tag["label-name"])))
        for tag in tags
        if "node-id" in tag and "label-name" in tag
    }
    for tag in tags:
        if "node-from" in tag:
            # CVAT names a point after its node until someone renames it.
            one, other = (nodes.get(end, indexes.get(end)) for end in (tag["node-from"], tag.get("node-to", "")))
            yield None if one is None or other is None else (one, other)
