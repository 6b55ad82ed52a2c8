"""Tells Label Studio's exports by the start of a file."""

import re
from contextlib import suppress

from boxwright.annotations.formats.csv.headers import find_layout
from boxwright.annotations.formats.label_studio.table import find_header
from boxwright.annotations.formats.label_studio.tasks import ANNOTATIONS_KEYS
from boxwright.annotations.json_stream import first_object
from boxwright.annotations.text import UnreadableError

# A key of a region, in any quotes. A brush's bytes can fill the start of a file before any other key comes.
_REGION_KEY = re.compile(
    r"""["'](?:(?:rectangle|polygon|ellipse|brush|keypoint)labels|image_rotation)["']+\s*:"""
    r"""|["']format["']+\s*:\s*["']+rle["']""",
    re.IGNORECASE,
)
_FLAT_KEYS = frozenset({"annotation_id", "annotator"})
_OF_OTHER_FORMATS = ("images", "categories", "shapes", "imagedata")


def is_json_export(start: str) -> bool:
    first = first_object(start)
    if not first or not first.keys().isdisjoint(_OF_OTHER_FORMATS):
        return False
    if isinstance(first.get("data"), dict):
        return not first.keys().isdisjoint((*ANNOTATIONS_KEYS, "predictions"))
    if "result" in first and not first.keys().isdisjoint(("was_cancelled", "completed_by")):
        return True
    if start.lstrip().startswith("["):
        return first.keys() >= _FLAT_KEYS or _REGION_KEY.search(start) is not None
    # One task, whose data comes after a long annotation. COCO's annotations have a category.
    return '"result"' in start and '"category_id"' not in start and _REGION_KEY.search(start) is not None


def is_csv_export(start: str) -> bool:
    has_regions = _REGION_KEY.search(start) is not None or '""original_width""' in start
    if not (has_regions or find_header(start).own_columns >= {*_FLAT_KEYS, "lead_time"}):
        return False
    with suppress(UnreadableError):
        # A table that was made from an export has its boxes in columns. An export may call its regions `bbox`.
        return find_layout(start, {"label": "any"}).shape == "cell" and has_regions and '"[{' in start
    return True
