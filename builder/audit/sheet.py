"""The suspects as a spreadsheet for labellers, and all boxes as lines of JSON."""

from collections.abc import Iterator

import msgspec

from boxwright.builder.audit.result import Audit
from boxwright.builder.audit.suspects import Corners
from boxwright.schemas.sheets import encode_sheet

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COLUMNS = (
    *("rank", "score", "reason", "explanation", "source", "split", "filename", "image_id", "width", "height"),
    *("box", "class", *_CORNERS, "suggested_class", *(f"suggested_{corner}" for corner in _CORNERS)),
)


def render_sheet(audit: Audit) -> bytes:
    return b"".join(encode_sheet(_rows(audit)))


def _rows(audit: Audit) -> Iterator[tuple[object, ...]]:
    has_tiles = any(image.tile for image in audit.table.images)
    yield (*_COLUMNS, *("tile_x", "tile_y") * has_tiles)
    for rank, verdict in enumerate(audit.listed, 1):
        image = audit.table.images[verdict.image]
        yield (
            *(rank, round(verdict.score, 4), verdict.reason, verdict.explanation),
            *(image.source, image.split, image.filename, image.source_id, image.width, image.height),
            *(verdict.box, verdict.label, *(_rounded(verdict.corners) or ())),
            *(verdict.suggested_label, *(_rounded(verdict.suggested_corners) or (None,) * 4)),
            *(image.tile or ()),
        )


def json_lines(audit: Audit) -> Iterator[str]:
    for verdict in audit.verdicts:
        image = audit.table.images[verdict.image]
        line = {
            "source": image.source,
            "filename": image.filename,
            "box": verdict.box,
            "class": verdict.label,
            "score": round(verdict.score, 4),
            "reason": verdict.reason,
            "explanation": verdict.explanation,
            "split": image.split,
            "image_id": image.source_id,
            "corners": _rounded(verdict.corners),
            "suggested_class": verdict.suggested_label,
            "suggested_corners": _rounded(verdict.suggested_corners),
        }
        yield msgspec.json.encode(line | {"tile": image.tile} if image.tile else line).decode()


def _rounded(corners: Corners | None) -> list[float] | None:
    return [round(corner, 1) for corner in corners] if corners else None
