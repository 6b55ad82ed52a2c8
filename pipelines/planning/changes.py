"""Says how a record differs from the one that it replaces, in the words of `diff`."""

from collections.abc import Iterator

import msgspec

from boxwright.dataset.catalog import Entry
from boxwright.dataset.sameness import compared_boxes, labels_digest
from boxwright.schemas.summary import ChangedRecord, ChangeKind

_DECIMALS = 2  # Of a pixel.


def find_changes(before: Entry | None, after: Entry | None) -> Iterator[tuple[ChangedRecord, bytes]]:
    """Yields each change, with its line of changes.jsonl. An entry of a record that was removed earlier is as none."""
    before = before if before and before.shard is not None else None
    if before and after and (before.source, before.filename) == (after.source, after.filename):
        yield from (_change(kind, after, before, after) for kind in _differences(before, after))
        return
    if before:
        yield _change("removed", before, before, None)
    if after:
        yield _change("added", after, None, after)


def _change(kind: ChangeKind, entry: Entry, before: Entry | None, after: Entry | None) -> tuple[ChangedRecord, bytes]:
    splits = before.split if before else None, after.split if after else None
    boxes = len(before.boxes) if before else None, len(after.boxes) if after else None
    line: dict[str, object] = {"change": kind, "source": entry.source, "filename": entry.filename}
    line |= {"tile": entry.tile} if entry.tile else {}
    line |= {"before": before and _described(before), "after": after and _described(after)}
    record = ChangedRecord(kind, entry.source, entry.filename, entry.tile, splits, boxes)
    return record, msgspec.json.encode(line) + b"\n"


def _differences(before: Entry, after: Entry) -> Iterator[ChangeKind]:
    if before.encoded_boxes != after.encoded_boxes and _labels(before) != _labels(after):
        yield "relabelled"
    if before.split != after.split:
        yield "moved"
    if before.size != after.size or _has_other_pixels(before, after):
        yield "replaced"


def _labels(entry: Entry) -> str:
    return labels_digest(compared_boxes(entry.boxes, entry.size))


def _has_other_pixels(before: Entry, after: Entry) -> bool:
    if before.rendering is None:  # The shard tells what the picture was, but a converted one is not made yet.
        return bool(before.sha256) and not after.rendering and before.sha256 != after.sha256
    return (before.sha256, before.rendering) != (after.sha256, after.rendering)


def _described(entry: Entry) -> dict[str, object]:
    width, height = entry.size
    boxes = [
        {
            "class": box.label,
            "xmin": round(box.xmin * width, _DECIMALS),
            "ymin": round(box.ymin * height, _DECIMALS),
            "xmax": round(box.xmax * width, _DECIMALS),
            "ymax": round(box.ymax * height, _DECIMALS),
        }
        for box in entry.boxes
    ]
    return {"split": entry.split, "width": width, "height": height, "boxes": boxes}
