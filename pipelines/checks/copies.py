"""Judges a set of copies: the same bytes under several names, and copies or near-copies in several splits."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from boxwright.pipelines.checks.copy_labels import labels_differ, pictures_of_copies
from boxwright.pipelines.planning.grouping import sets_of_copies
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.schemas.config import Config
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.objects import CheckedImage, RecordKey
from boxwright.schemas.remedies import setting
from boxwright.schemas.splits import TRAIN, evaluation_order, is_scored_on
from boxwright.schemas.text import some

_DUPLICATE = Fault(Code.IMAGE_DUPLICATE, "The same bytes are under several names")
_EXACT_LEAK = Fault(Code.SPLIT_LEAK, "The same bytes are in several splits")
_NEAR_LEAK = Fault(Code.SPLIT_LEAK_SIMILAR, "Near-copies are in several splits")
_KEEP_TOGETHER = f"To put them in one split, use {setting('splits.keep_similar_together', True)}"


def check_copies(copies: list[CheckedImage], collector: FindingCollector, config: Config) -> list[CheckedImage]:
    """Returns the images that stay. `copies` are all the copies and near-copies of one picture."""
    if len(copies) == 1:
        return copies
    by_content = _by_content(copies)
    checked = [_check_same_bytes(same, collector) for same in by_content]
    kept = _scored_first([image for same in checked for image in same])
    if config.validation.similar and len(by_content) > 1:
        remedy = "" if config.splits.keep_similar_together or _declare_several_splits(kept) else _KEEP_TOGETHER
        kept = _check_splits(replace(_NEAR_LEAK, remedy=remedy), kept, collector)
    staying = set(map(id, kept))
    for same, left in zip(by_content, checked, strict=True):
        _count_what_stays(same, left, [image for image in left if id(image) in staying], collector)
    if config.validation.similar and kept[0].split != kept[-1].split:
        collector.census.leaked.update(image.split for image in kept if image.split and is_scored_on(image.split))
    return kept


def drop_copies(copies: list[CheckedImage], collector: FindingCollector, config: Config) -> list[CheckedImage]:
    """Does, before the split, what `check_copies` is sure to do afterwards. So a sample's counts stay exact."""

    def drops(code: Code, images: list[CheckedImage]) -> bool:
        is_decided = code is Code.IMAGE_DUPLICATE or all(image.split for image in images)
        return len(images) > 1 and is_decided and config.validation.action(code) is not Action.NOTE

    kept = []
    for same in _by_content(copies):
        same = _check_splits(_EXACT_LEAK, same, collector) if drops(Code.SPLIT_LEAK, same) else same
        kept += _report(_DUPLICATE, same, 1, collector) if drops(Code.IMAGE_DUPLICATE, same) else same
    if drops(Code.SPLIT_LEAK_SIMILAR, kept) and len(_by_content(kept)) > 1:
        return _check_splits(_NEAR_LEAK, _scored_first(kept), collector)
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


def _by_content(copies: list[CheckedImage]) -> list[list[CheckedImage]]:
    return list(sets_of_copies(_scored_first(copies), attrgetter("sha256")))


def _scored_first(copies: list[CheckedImage]) -> list[CheckedImage]:
    """Sorts those to keep first: test before val before train, so that scores stay comparable."""
    return sorted(
        sorted(copies, key=RecordKey.of), key=lambda image: evaluation_order(image.split or TRAIN), reverse=True
    )


def _declare_several_splits(copies: list[CheckedImage]) -> bool:
    return len({image.split for image in copies if image.declared}) > 1


def _check_same_bytes(copies: list[CheckedImage], collector: FindingCollector) -> list[CheckedImage]:
    copies = _check_splits(_EXACT_LEAK, copies, collector)
    if len(copies) > 1:
        copies = _report(_DUPLICATE, copies, 1, collector)
    return copies


def _count_what_stays(
    before: list[CheckedImage], noted: list[CheckedImage], after: list[CheckedImage], collector: FindingCollector
) -> None:
    """Looks at one set of identical images after all the policies, as one may take the copy that another noted."""
    if _spans_splits(before) and not _spans_splits(after):
        collector.resolve(Code.SPLIT_LEAK)
    if len(noted) > 1 >= len(after):
        collector.resolve(Code.IMAGE_DUPLICATE)
    collector.census.disputed_copies += labels_differ(after)


def _spans_splits(copies: list[CheckedImage]) -> bool:
    return len({image.split for image in copies}) > 1


def _check_splits(fault: Fault, copies: list[CheckedImage], collector: FindingCollector) -> list[CheckedImage]:
    in_first_split = sum(image.split == copies[0].split for image in copies)
    return _report(fault, copies, in_first_split, collector) if in_first_split < len(copies) else copies


def _report(fault: Fault, copies: list[CheckedImage], keep: int, collector: FindingCollector) -> list[CheckedImage]:
    """Makes one finding for all the copies. Keeps the first `keep` of them. The policy decides about the others."""
    one_source = len({image.source for image in copies}) == 1
    names = [image.filename if one_source else f"{image.source}/{image.filename}" for image in copies]
    listed = some(
        [f"{name} ({image.split})" if image.split else name for name, image in zip(names, copies, strict=True)]
    )
    disputed = labels_differ(copies)
    problem = f"{fault.problem}: {listed}.{' Their labels differ.' * disputed} `skip` keeps {some(names[:keep], 3)}."
    action = collector.report(
        Fault(fault.code, problem, fault.remedy),
        source=copies[keep].source,
        image=copies[keep].filename,
        related=(*names[:keep], *names[keep + 1 :]),
        pictures=pictures_of_copies(copies, keep),
        disputed=disputed,
    )
    if action is Action.NOTE:
        return copies
    for image in copies[keep:]:
        collector.leave_out([fault.code], image.sha256, [image.split])
    return copies[:keep]
