"""Finds the file of each frame of a video. CVAT's tracks give only the frame's number."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from boxwright.annotations.formats.cvat.meta import Video
from boxwright.annotations.text import UnreadableError
from boxwright.schemas.remedies import setting, source_option
from boxwright.schemas.text import counted, quoted, some

_FIRST_NUMBER = {"from_0": 0, "from_1": 1}
NUMBERINGS = (*_FIRST_NUMBER, "alphabetical", "natural")  # The values of the option `frames`.

_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})[^0-9/]*\.\w+", re.DOTALL)
_OF_CVAT = re.compile(r"(?:^|/)frame_[0-9]{6}\.png$", re.IGNORECASE)
_DIGITS = re.compile(r"([0-9]{1,18})")
_FOR_IMAGES = "Export the labels as 'CVAT for images', which names the files."


def files_by_frame(
    videos: Sequence[Video], wanted: Sequence[Video], files: list[str], numbering: str | None
) -> dict[int, str]:
    """Takes the videos of one subset, and those of them whose files are needed. Raises UnreadableError if in doubt."""
    files = _in_folder(files, [videos[0].subset])
    if not files:
        return {}
    if numbering not in _FIRST_NUMBER and (numbering or any(video.of_images for video in videos)):
        return _by_order(videos, files, numbering)
    runs = defaultdict(list)
    for file in files:
        if number_in(file) is not None:
            runs[name_stem(file)].append(file)
    if len(runs) == 1:  # As CVAT exports a subset.
        return _by_number(videos, _numbered(*runs.values()), numbering)
    return {
        frame + video.offset: file
        for video in wanted
        for frame, file in _by_number([video.alone()], _numbered(runs[_stem_of(video, runs, files)]), numbering).items()
    }


def name_stem(file: str) -> str:
    """Returns what the frames of one video have in common: the path up to the number."""
    return match[1] if (match := _NUMBERED.fullmatch(file)) else ""


def number_in(file: str) -> int | None:
    return int(match[2]) if (match := _NUMBERED.fullmatch(file)) else None


def _in_folder(files: list[str], names: Iterable[str]) -> list[str]:
    """Returns the files below the first of these folders that has any, or else all."""
    return next(filter(None, ([file for file in files if f"/{name}/" in f"/{file}"] for name in names)), files)


def _stem_of(video: Video, stems: Collection[str], files: list[str]) -> str:
    """Returns the only stem that has one of the video's names."""
    for name in map(re.escape, filter(None, video.names)):
        # The second tells clip_ from clip_2_.
        for pattern in (rf"(?<![^\W_]){name}(?![^\W_])", rf"(?:^|/){name}(?:/|[\W_]*(?:frame)?[\W_]*$)"):
            if len(fitting := list(filter(re.compile(pattern, re.IGNORECASE).search, stems))) == 1:
                return fitting[0]
    seen = some([quoted(f"{stem}*") for stem in stems] or list(map(quoted, files)))
    name = quoted(next(filter(None, video.names)))
    raise UnreadableError(
        f"The tracks of {name} need one run of numbered frames, and the images are {seen}.",
        f"Put its frames alone in a folder called {name}, or give theirs, as in {setting('sources.images', 'frames')}",
    )


def _numbered(files: list[str]) -> dict[int, str]:
    by_number: dict[int, str] = {}
    for file in files:
        if (other := by_number.setdefault(number_in(file) or 0, file)) != file:
            raise UnreadableError(f"{quoted(other)} and {quoted(file)} have one frame's number.", "Move one away.")
    return by_number


def _by_number(videos: Sequence[Video], files: dict[int, str], numbering: str | None) -> dict[int, str]:
    def is_frame(number: int) -> bool:
        return any(number in video.frames for video in videos)

    if numbering is None and len(files) == _size(videos):
        return dict(zip(_frames(videos), map(files.__getitem__, sorted(files)), strict=True))
    # CVAT counts from 0 and ffmpeg from 1. A wrong guess would put every box on the next frame.
    starts_right = 0 in files or (videos[0].frames.start in files and all(map(is_frame, files)))
    # Files that end early were extracted at a lower rate, unless CVAT left the last ones out.
    ends_right = max(files) >= videos[-1].frames[-1] or _OF_CVAT.search(files[max(files)])
    if numbering is None and not (starts_right and ends_right):
        raise UnreadableError(
            f"It has {counted(_size(videos), 'frame')} from frame {videos[0].frames.start}, and the folder has "
            f"{len(files):,} from {quoted(files[min(files)])}, so it is not sure which file is which frame.",
            "Extract every frame, at the video's own rate. If the first then has the number 1, as from ffmpeg, use "
            f"{source_option('frames', 'from_1')} and if 0, as from CVAT, {source_option('frames', 'from_0')}",
        )
    first = _FIRST_NUMBER[numbering or "from_0"]
    return {number - first: file for number, file in files.items() if is_frame(number - first)}


def _by_order(videos: Sequence[Video], files: list[str], numbering: str | None) -> dict[int, str]:
    if len(videos) > 1:
        raise UnreadableError("Several tasks of images share a subset, and the tracks name no files.", _FOR_IMAGES)
    if len(files) != _size(videos):
        files = _in_folder(files, videos[0].names)
    if len(files) != _size(videos):
        problem = f"It has {counted(_size(videos), 'frame')}, and the folder has {counted(len(files), 'image')}."
        raise UnreadableError(f"{problem} Only their order tells which is which.", _FOR_IMAGES)
    orders = {"alphabetical": sorted(files), "natural": sorted(files, key=_natural)}
    if numbering is None and orders["alphabetical"] != orders["natural"]:
        raise UnreadableError(
            "Only the images' order tells which frame each is, and their numbers have different lengths.",
            f"If the task had CVAT's usual order, with 10 before 2, use {source_option('frames', 'alphabetical')} "
            f"and otherwise {source_option('frames', 'natural')}",
        )
    return dict(zip(_frames(videos), orders[numbering or "natural"], strict=True))


def _natural(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(_DIGITS.split(name))]


def _size(videos: Sequence[Video]) -> int:
    return sum(len(video.frames) for video in videos)


def _frames(videos: Sequence[Video]) -> Iterable[int]:
    return chain.from_iterable(video.frames for video in videos)
