"""Reads the text files that Ultralytics writes with save_txt=True, and best with save_conf=True too."""

from collections.abc import Mapping

from boxwright import storage
from boxwright.annotations.text import UnreadableError, filled_lines, read_whole
from boxwright.annotations.values import integer_of
from boxwright.builder.audit.predictions.model import Written, as_number, bounds, refusal
from boxwright.schemas.text import counted, quoted
from boxwright.storage.threads import map_ahead

_FORM = (
    "A line is `class x_centre y_centre width height confidence`, in fractions of the picture, "
    "as Ultralytics writes with save_txt=True save_conf=True."
)
_FARTHEST = 2  # A rotated box's corner may lie outside the picture.


def read_yolo(path: str, files: Mapping[str, str], keypoints: int) -> Written:
    """`files` gives the image name for each file's path. `keypoints` is how many an object of the dataset has."""
    written = Written(path, is_yolo=True)
    texts = map_ahead(_read, files, storage.concurrency(path))
    lines = {file: list(filled_lines(text)) for file, text in zip(files, texts, strict=True)}
    # An outline can be as long as a line with keypoints, but not on every line.
    lengths = {len(line.split()) for numbered in lines.values() for _, line in numbered}
    has_keypoints = lengths in ({6 + 2 * keypoints}, {6 + 3 * keypoints})
    written.has_scores = lengths != {5}
    for file, name in files.items():
        written.add_image(name, file)
        for number, line in lines.pop(file):
            place = f"{file}, line {number}"
            try:
                written.add(name, *_parse(line.split() + ["1"] * (not written.has_scores), has_keypoints), place)
            except UnreadableError as error:
                raise refusal(place, error.problem, _FORM) from None
    return written


def _read(file: str) -> str:
    try:
        return read_whole(file, None)
    except UnreadableError as error:
        raise refusal(file, error.problem, f"{_FORM} Save it as UTF-8.") from None


def _parse(words: list[str], has_keypoints: bool) -> tuple[int, list[float], float]:
    """Returns the class, the box and the confidence."""
    if len(words) < 6 or (len(words) % 2 and not has_keypoints):
        lack = ", so it lacks the confidence" if len(words) == 5 else ""
        raise UnreadableError(f"{quoted(' '.join(words))} has {counted(len(words), 'value')}{lack}.")
    first, *values, score = (as_number(word, "The line") for word in words)
    if (label := integer_of(first)) is None:
        raise UnreadableError(f"The class is {quoted(words[0])}, not a whole number.")
    if far := [value for value in values if abs(value) > _FARTHEST]:
        raise UnreadableError(f"{far[0]:g} is not a fraction of the picture.")
    if has_keypoints or len(values) == 4:
        x, y, width, height = values[:4]
        return label, [x - width / 2, y - height / 2, width, height], score
    return label, bounds(values), score
