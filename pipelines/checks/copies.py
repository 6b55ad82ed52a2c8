"""Judges a set of copies: the same bytes under several names, and copies or near-copies in several splits."""

from collections import defaultdict
from collections.abc import Sequence

from boxwright.pipelines.statistics.collector import FindingCollector, picture_of
from boxwright.schemas.config import Config
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.objects import CheckedImage, RecordKey
from boxwright.schemas.remedies import setting
from boxwright.schemas.splits import evaluation_order, is_scored_on
from boxwright.schemas.text import some

_MOST_PICTURES = 4
_KEEP_TOGETHER = f"To put them in one split, use {setting('splits.keep_similar_together', True)}"


def check_copies(copies: list[CheckedImage], collector: FindingCollector, config: Config) -> list[CheckedImage]:
    """Returns the images that stay. `copies` are all the copies and near-copies of one picture."""
    if len(copies) == 1:
        return copies
    by_content = defaultdict(list)
    for image in _scored_first(copies):
        by_content[image.sha256].append(image)
    kept = _scored_first([image for same in by_content.values() for image in _check_same_bytes(same, collector)])
    if config.validation.similar and len(by_content) > 1:
        remedy = "" if config.splits.keep_similar_together or _declare_several_splits(kept) else _KEEP_TOGETHER
        kept = _check_splits(
            Fault(Code.SPLIT_LEAK_SIMILAR, "Near-copies are in several splits", remedy), kept, collector
        )
    if config.validation.similar and kept[0].split != kept[-1].split:
        collector.census.leaked.update(image.split for image in kept if image.split and is_scored_on(image.split))
    return kept


def keep_one(copies: Sequence[CheckedImage], collector: FindingCollector) -> CheckedImage:
    """Returns the best of the near-copies, and counts the others as skipped."""

    def merit(image: CheckedImage) -> tuple[object, ...]:
        declared = (evaluation_order(image.split),) if image.split and image.declared else ()
        return declared, len(image.boxes), image.rendition.width * image.rendition.height

    best = max(sorted(copies, key=RecordKey.of), key=merit)
    for image in copies:
        if image is not best:
            collector.skip("select.drop_similar", image)
    return best


def _scored_first(copies: list[CheckedImage]) -> list[CheckedImage]:
    """Sorts those to keep first: test before val before train, so that scores stay comparable."""
    return sorted(sorted(copies, key=RecordKey.of), key=lambda image: evaluation_order(image.split or ""), reverse=True)


def _declare_several_splits(copies: list[CheckedImage]) -> bool:
    return len({image.split for image in copies if image.declared}) > 1


def _check_same_bytes(copies: list[CheckedImage], collector: FindingCollector) -> list[CheckedImage]:
    copies = _check_splits(Fault(Code.SPLIT_LEAK, "The same bytes are in several splits"), copies, collector)
    if len(copies) > 1:
        copies = _report(Fault(Code.IMAGE_DUPLICATE, "The same bytes are under several names"), copies, 1, collector)
    return copies


def _check_splits(fault: Fault, copies: list[CheckedImage], collector: FindingCollector) -> list[CheckedImage]:
    in_first_split = sum(image.split == copies[0].split for image in copies)
    return _report(fault, copies, in_first_split, collector) if in_first_split < len(copies) else copies


def _report(fault: Fault, copies: list[CheckedImage], keep: int, collector: FindingCollector) -> list[CheckedImage]:
    """Makes one finding for all the copies. Keeps the first `keep` of them. The policy decides about the others."""
    one_source = len({image.source for image in copies}) == 1
    names = [image.filename if one_source else f"{image.source}/{image.filename}" for image in copies]
    listed = some([f"{name} ({image.split})" for name, image in zip(names, copies, strict=True)])
    action = collector.report(
        Fault(fault.code, f"{fault.problem}: {listed}.", fault.remedy),
        source=copies[keep].source,
        image=copies[keep].filename,
        related=(*names[:keep], *names[keep + 1 :]),
        pictures=tuple(map(picture_of, copies[keep - 1 :][:_MOST_PICTURES])),
    )
    if action is Action.NOTE:
        return copies
    for image in copies[keep:]:
        collector.leave_out([fault.code], image.sha256, [image.split])
    return copies[:keep]
