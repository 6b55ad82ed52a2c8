"""Finds the same bytes under several names, and in several splits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from boxwright.pipelines.statistics.collector import FindingCollector, picture_of
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.objects import CheckedImage, RecordKey
from boxwright.schemas.splits import evaluation_order
from boxwright.schemas.text import some

_MOST_PICTURES = 4


def check_copies(images: Iterable[CheckedImage], collector: FindingCollector) -> Iterator[CheckedImage]:
    """Yields the images that stay. `images` must hold every copy of each image that it holds."""
    by_content = defaultdict(list)
    for image in images:
        by_content[image.sha256].append(image)
    for copies in by_content.values():
        yield from copies if len(copies) == 1 else _kept(copies, collector)


def _kept(copies: list[CheckedImage], collector: FindingCollector) -> list[CheckedImage]:
    # The first is the one to keep: test before val before train, so that scores stay comparable.
    copies.sort(key=RecordKey.of)
    copies.sort(key=lambda image: evaluation_order(image.split or ""), reverse=True)
    in_its_split = [image for image in copies if image.split == copies[0].split]
    if len(in_its_split) < len(copies):
        copies = _report(Code.SPLIT_LEAK, "in several splits", copies, len(in_its_split), collector)
    if len(copies) > 1:
        copies = _report(Code.IMAGE_DUPLICATE, "under several names", copies, 1, collector)
    return copies


def _report(
    code: Code, where: str, copies: list[CheckedImage], keep: int, collector: FindingCollector
) -> list[CheckedImage]:
    """Makes one finding for all the copies. Keeps the first `keep` of them. The policy decides about the others."""
    one_source = len({image.source for image in copies}) == 1
    names = [image.filename if one_source else f"{image.source}/{image.filename}" for image in copies]
    listed = some([f"{name} ({image.split})" for name, image in zip(names, copies, strict=True)])
    action = collector.report(
        Fault(code, f"The same bytes are {where}: {listed}."),
        source=copies[keep].source,
        image=copies[keep].filename,
        related=(*names[:keep], *names[keep + 1 :]),
        pictures=tuple(map(picture_of, copies[keep - 1 :][:_MOST_PICTURES])),
    )
    if action is Action.NOTE:
        return copies
    for image in copies[keep:]:
        collector.leave_out([code], image.sha256, [image.split])
    return copies[:keep]
