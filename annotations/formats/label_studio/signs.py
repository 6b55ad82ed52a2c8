"""Tells Label Studio's exports by the start of a file."""

import re

from boxwright.annotations.formats.csv.headers import find_layout
from boxwright.annotations.formats.csv.table import split_rows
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
_STARTS_WITH_NUMBER = re.compile(r"[\s\[(]*-?\d")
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
    has_own_columns = find_header(start).own_columns >= {"annotationid", "annotator", "leadtime"}
    return (has_regions or has_own_columns) and not _is_table_of_boxes(start)


def _is_table_of_boxes(start: str) -> bool:
    """Tells a table that somebody made from an export, and may have left its columns in, from the export itself."""
    try:
        layout = find_layout(start, {"label": "any"})
    except UnreadableError:
        return False
    if layout.shape != "cell":
        return True
    at = layout.columns["bbox"]  # An export's regions may be called that too.
    return any(_STARTS_WITH_NUMBER.match(cells[at]) for _, cells in split_rows(start, layout.separator) if cells[at:])
