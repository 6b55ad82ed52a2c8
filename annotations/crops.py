"""Limits the masks that tools store as a crop of the picture, before any memory is taken for one."""

from boxwright.annotations.text import UnreadableError
from boxwright.schemas.limits import MAX_PIXELS

_MOST_PICTURES = 4  # A crop may reach past the picture's edges, but is never many times its size.


def check_crop(left: int, top: int, width: int, height: int, picture: tuple[float, float]) -> None:
    """Raises UnreadableError unless the crop can be decoded. `picture` is the declared size, with 0 if unknown."""
    crop = f"The mask is {width} × {height} pixels at ({left}, {top})"
    if min(width, height) < 1:
        raise UnreadableError(f"{crop}, and has no area.")
    if max(width * height, abs(left), abs(top)) > MAX_PIXELS:
        raise UnreadableError(f"{crop}, past the limit of {MAX_PIXELS:,} pixels.")
    if min(picture) > 0 and width * height > _MOST_PICTURES * picture[0] * picture[1]:
        raise UnreadableError(f"{crop}, in a picture of {picture[0]:g} × {picture[1]:g}.")
