"""Turns the tracks of CVAT for video into an annotation for each frame."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from boxwright.annotations.formats.cvat.frames import files_by_frame, name_stem, number_in
from boxwright.annotations.formats.cvat.meta import Video
from boxwright.annotations.formats.cvat.shapes import Shape, ShapeReader, xml_attributes
from boxwright.annotations.markup import Element, line_of, plain_tag
from boxwright.annotations.text import UnreadableError
from boxwright.annotations.values import integer_of, is_set, text_of
from boxwright.schemas.config import Source
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Note
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import setting
from boxwright.schemas.text import quoted, some

_RUNS_OF_100 = setting("splits.group_by", r"(.*)\d\d\.")
_ONE_SPLIT = f"The frames of a video share a split. To split a video into runs of 100 frames, use {_RUNS_OF_100}"


class Tracks:
    """Gathers the shapes of one file by video and frame. A frame is complete only after the last track."""

    def __init__(self, videos: Sequence[Video], reader: ShapeReader) -> None:
        self._videos, self._reader = {video.id: video for video in videos}, reader
        self._shapes: dict[str, dict[int, list[Shape]]] = {}  # Of the videos that have a track.
        self._gaps: defaultdict[str, list[tuple[int, int, Fault]]] = defaultdict(list)

    def add(self, track: Element) -> None:
        about = xml_attributes(track)
        video, written_id = self._video_of(track), text_of(about.get("id"))
        track_id = written_id if (number := integer_of(written_id)) is None else number
        shapes = self._shapes.setdefault(video.id, {})
        is_seen: dict[int, bool] = {}  # By frame.
        for element in track:
            frame = _frame_of(element, video)
            if is_seen.setdefault(frame, False) or _is_outside(element):  # Overlapping jobs repeat a frame.
                continue
            is_seen[frame] = True
            element.attrib.update({name: value for name in ("label", "group_id") if (value := about.get(name))})
            shape = self._reader.read(element, video.size, {"track_id": track_id})
            shapes.setdefault(frame, []).append(shape)
        for before, after in pairwise(sorted(is_seen)):
            if is_seen[before] and after - before > video.frames.step:
                problem = f"The track {quoted(track_id)} has no shape between the frames {before} and {after}."
                fault = Fault(Code.ANNOTATION_UNREADABLE, problem, "Export it from CVAT, which writes every frame.")
                self._gaps[video.id].append((before, after, fault))

    def annotations(self, images: list[str], source: Source) -> Iterator[Annotation | Note]:
        """`images` are the paths below the images folder."""
        by_subset = defaultdict(list)
        for video in self._videos.values():
            by_subset[video.subset].append(self._with_end(video))
        for videos in by_subset.values():
            tracked = [video for video in videos if video.id in self._shapes]
            files = files_by_frame(videos, tracked, images, source.options.get("frames")) if tracked else {}
            for video in tracked:
                own = {frame: file for frame, file in files.items() if frame in video.frames}
                yield from self._frames(video, own, source)
        if others := [next(filter(None, each.names)) for id, each in self._videos.items() if id not in self._shapes]:
            yield Note(f"A video with no track at all is taken to be unlabelled: {some(list(map(quoted, others)))}.")
        yield Note(_ONE_SPLIT)

    def _frames(self, video: Video, files: dict[int, str], source: Source) -> Iterator[Annotation | Note]:
        shapes = self._shapes[video.id]
        frames = sorted(shapes.keys() | files.keys())  # One with neither was deleted in CVAT.
        faults = {
            frame: fault
            for before, after, fault in self._gaps[video.id]
            for frame in frames[bisect_right(frames, before) : bisect_left(frames, after)]
        }
        stem = "" if video.of_images else name_stem(min(files.values(), default=""))
        task = f"task {video.id}" if len(self._videos) > 1 else ""
        group = video.job_of or f"{source.name} {stem} {task}"  # Each job may have come with a folder of its own.
        for frame in frames:
            boxes, name = self._reader.objects(shapes.get(frame, ())), files.get(frame)
            fault = faults.get(frame)
            if files and not name:  # CVAT's name for it could fit another frame's file.
                fault = Fault(Code.IMAGE_MISSING, f"No file is frame {frame} of the video.")
            name = name or (f"frame {frame}" if files else f"frame_{frame:06}")
            size = video.size if any(video.size) else None
            at, split = f"frame {frame}", video.subset or None
            yield Annotation(name, boxes, size, split, at, fault=fault, labeller=task, group=group)
        if files.keys() - shapes.keys():
            yield Note(
                "A frame with no track is a negative. Leave out frames that nobody labelled with `select.exclude`."
            )
        if files and video.of_images:
            yield Note("The frames of a task of images are taken to be its files, in the order of their names.")
        elif files and (number := number_in(files[min(files)])) != min(files):
            yield Note(f"Frame {min(files)} of a video is taken to be its file with the number {number}.")

    def _video_of(self, track: Element) -> Video:
        if len(self._videos) == 1:
            return next(iter(self._videos.values()))
        if (task := text_of(xml_attributes(track).get("task_id"))) not in self._videos:
            problem = f"A track has the task_id {quoted(task)}, which is no task of its <meta>."
            raise UnreadableError(problem, line=line_of(track))
        return self._videos[task]

    def _with_end(self, video: Video) -> Video:
        """Ends a video of unknown length with its last object."""
        if video.has_end:
            return video
        start, step = video.frames.start, video.frames.step
        return video._replace(frames=range(start, max(self._shapes.get(video.id, ()), default=start) + 1, step))


def _frame_of(shape: Element, video: Video) -> int:
    written = xml_attributes(shape).get("frame")
    frame = integer_of(written)
    # The shape that ends a track may lie one step past the video.
    if frame is None or not (frame in video.frames or _is_outside(shape)):
        frames = video.frames
        known = f"{frames.start} to {frames.stop - frames.step} in steps of {frames.step}" * video.has_end
        problem = f"A shape is on the frame {quoted(written)}, which is not one of the video's {known}".strip()
        raise UnreadableError(f"{problem}.", line=line_of(shape))
    return frame


def _is_outside(shape: Element) -> bool:
    """Tells whether the object has left the picture. A skeleton says that of each point."""
    points = [child for child in shape if plain_tag(child.tag) == "points"]
    return is_set(xml_attributes(shape).get("outside")) or (bool(points) and all(map(_is_outside, points)))
