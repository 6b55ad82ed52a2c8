"""Finds each image in the catalog of the dataset that is there, and gives it what it keeps in a stable rebuild."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from boxwright.dataset.catalog import Entry
from boxwright.pipelines.planning.grouping import group_of
from boxwright.schemas.config import Splits
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import CheckedImage, Kept, RecordKey

_Origin = tuple[int, int] | None


def settings_digest(splits: Splits) -> str:
    return fingerprint(replace(splits, given_ratios={}))[:8]


def match(
    images: Iterable[CheckedImage], entries: Iterable[Entry]
) -> Iterator[tuple[CheckedImage | None, Entry | None]]:
    """Pairs each record with its entry, and yields the others of either kind with None.

    A source is named after its file or folder, which next week's export may not share. So a record that has no entry
    takes a spare one with the same file name and bytes.
    """
    spare = {(entry.source, entry.filename, entry.tile): entry for entry in entries}
    unmatched = []
    for image in images:
        if entry := spare.pop((image.source, image.filename, _origin(image)), None):
            yield image, entry
        else:
            unmatched.append(image)
    namesakes = defaultdict(list)
    for entry in sorted(spare.values(), key=lambda entry: (entry.shard is None, entry.source_id)):
        namesakes[entry.filename, entry.tile, entry.sha256].append(entry)
    for image in sorted(unmatched, key=RecordKey.of):
        same = namesakes.get((image.filename, _origin(image), image.sha256))
        yield image, same.pop(0) if same else None
    yield from ((None, entry) for same in namesakes.values() for entry in same)


def with_earlier_splits(
    images: Iterable[CheckedImage], entries: Iterable[Entry], splits: Splits
) -> Iterator[CheckedImage]:
    """Gives each undeclared image the split that the same settings gave it before. The images are not tiled yet."""
    settings = settings_digest(splits)
    # One entry stands for all tiles of an image: one that is still in the dataset, if there is any.
    in_order = sorted(entries, key=lambda entry: (entry.shard is not None, entry.source_id))
    for image, entry in match(images, (replace(entry, tile=None) for entry in in_order)):
        if image and entry and not image.split and _still_holds(entry, splits, settings):
            yield replace(image, split=entry.split, split_kept=True)
        elif image:
            yield image


def with_splits_of_groups(images: Sequence[CheckedImage], splits: Splits) -> Iterator[CheckedImage]:
    """Gives each new image the split that most of its group keep. `images` must hold whole groups."""
    groups = defaultdict(list)
    for image in images:
        groups[group_of(image, splits)].append(image)
    for members in groups.values():
        kept = Counter(sorted(image.split or "" for image in members if image.split_kept))
        split = kept.most_common(1)[0][0] if kept else None
        yield from (
            replace(image, split=split, split_kept=True) if split and not image.split else image for image in members
        )


def with_earlier_place(image: CheckedImage, entry: Entry, *, rebalance: bool) -> CheckedImage:
    stays = entry.split == image.split and not rebalance
    return replace(image, kept=Kept(entry.source_id, entry.shard if stays else None))


def _origin(image: CheckedImage) -> _Origin:
    return image.rendition.tile and image.rendition.tile[:2]


def _still_holds(entry: Entry, splits: Splits, settings: str) -> bool:
    if entry.split_by is not None:
        return entry.split_by == settings
    # A shard does not say what chose its split. By hash, the same settings give the same split again anyway.
    return splits.method == "stratified" and entry.split in splits.ratios
