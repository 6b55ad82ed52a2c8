"""Finds the same bytes under several names, and in several splits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from boxwright.pipelines.statistics.collector import FindingCollector, picture_of
from boxwright.schemas.findings import Action, Code, Fault
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.splits import evaluation_order
from boxwright.schemas.text import some

_MOST_PICTURES = 4


def check_copies(images: Iterable[CheckedImage], collector: FindingCollector) -> Iterator[CheckedImage]:
    """The images that stay. `images` must hold every copy of each image that it holds."""
    by_content = defaultdict(list)
    for image in images:
        by_content[image.sha256].append(image)
    for copies in by_content.values():
        yield from copies if len(copies) == 1 else _settle(copies, collector)


def _settle(copies: list[CheckedImage], collector: FindingCollector) -> list[CheckedImage]:
    # The first is the one to keep: test before val before train, so that scores stay comparable.
    copies.sort(key=lambda image: (image.source, image.filename))
    copies.sort(key=lambda image: evaluation_order(image.split or ""), reverse=True)
    home = [image for image in copies if image.split == copies[0].split]
    if len(home) < len(copies):
        copies = _report(Code.SPLIT_LEAK, "in several splits", copies, len(home), collector)
    if len(copies) > 1:
        copies = _report(Code.IMAGE_DUPLICATE, "under several names", copies, 1, collector)
    return copies


def _report(
    code: Code, where: str, copies: list[CheckedImage], safe: int, collector: FindingCollector
) -> list[CheckedImage]:
    """One finding for the group. The copies after the first `safe` are at the policy's mercy."""
    names = _names(copies)
    listed = some([f"{name} ({image.split})" for name, image in zip(names, copies, strict=True)])
    action = collector.report(
        Fault(code, f"The same bytes are {where}: {listed}."),
        source=copies[safe].source,
        image=copies[safe].filename,
        related=(*names[:safe], *names[safe + 1 :]),
        pictures=tuple(map(picture_of, copies[safe - 1 :][:_MOST_PICTURES])),
    )
    if action is Action.NOTE:
        return copies
    for image in copies[safe:]:
        collector.leave_out([code], image.sha256, [image.split])
    return copies[:safe]


def _names(copies: Sequence[CheckedImage]) -> list[str]:
    one_source = len({image.source for image in copies}) == 1
    return [image.filename if one_source else f"{image.source}/{image.filename}" for image in copies]
