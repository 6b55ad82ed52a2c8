"""Finds each image in the catalog of the dataset that is there, and gives it what it keeps in a stable rebuild."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import asdict, replace

from boxwright import storage
from boxwright.dataset.catalog import Entry
from boxwright.dataset.manifest import Manifest
from boxwright.pipelines.planning.grouping import group_of
from boxwright.schemas.config import Splits
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.objects import CheckedImage, Kept, RecordKey

_Origin = tuple[int, int] | None
_Identity = Callable[[Entry | CheckedImage], tuple[str, ...]]

# From the surest on. Sources are named after their folders, and both may be others in next week's export.
_IDENTITIES: tuple[_Identity, ...] = (
    lambda each: (each.source, each.filename),
    lambda each: (each.sha256, each.filename),
    lambda each: (each.sha256, short_name(each)),
)


def short_name(record: Entry | CheckedImage) -> str:
    """Returns what a record has in common with any entry that `match` may give it."""
    return storage.name(record.filename)


def settings_digest(splits: Splits) -> str:
    """Leaves out the defaults, so that a release with one more setting does not split every dataset anew."""
    settings, defaults = asdict(replace(splits, given_ratios={})), asdict(type(splits)())
    return fingerprint({name: value for name, value in settings.items() if value != defaults[name]})[:8]


def with_likely_settings(entries: Iterable[Entry], manifest: Manifest, splits: Splits) -> list[Entry]:
    """A shard does not say what chose its split. This gives its entries today's settings, if those could have."""
    settings = settings_digest(splits)
    if manifest.stable:
        are_the_same = manifest.stable.split_settings == settings
    else:  # By hash, the same settings give the same splits again anyway.
        has_all_splits = splits.ratios.keys() <= manifest.splits.keys()
        are_the_same = splits.method == "stratified" and splits.declared == "keep" and has_all_splits
    return [
        replace(entry, split_by=settings) if are_the_same and entry.split in splits.ratios else entry
        for entry in entries
    ]


def match(
    images: Iterable[CheckedImage], entries: Iterable[Entry]
) -> Iterator[tuple[CheckedImage | None, Entry | None]]:
    """Pairs each record with its entry, and yields the others of either kind with None."""
    waiting, spare = sorted(images, key=RecordKey.of), list(entries)
    for identity in _IDENTITIES:
        alike, unmatched = defaultdict(list), []
        for entry in sorted(spare, key=_precedence):
            alike[identity(entry), entry.tile].append(entry)
        for image in waiting:
            if same := alike.get((identity(image), _origin(image))):
                yield image, same.pop()
            else:
                unmatched.append(image)
        waiting, spare = unmatched, [entry for same in alike.values() for entry in same]
    yield from ((image, None) for image in waiting)
    yield from ((None, entry) for entry in spare)


def with_earlier_splits(
    images: Iterable[CheckedImage], entries: Iterable[Entry], splits: Splits
) -> Iterator[CheckedImage]:
    """Gives each undeclared image the split that the same settings gave it before. The images are not tiled yet."""
    settings = settings_digest(splits)
    untiled = {(entry.source, entry.filename): replace(entry, tile=None) for entry in sorted(entries, key=_precedence)}
    for image, entry in match(images, untiled.values()):
        if image and entry and not image.split and entry.split_by == settings:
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


def _precedence(entry: Entry) -> tuple[bool, int]:
    """Of entries that could stand for one image, the highest does: the oldest that is still in the dataset."""
    return entry.shard is not None, -entry.source_id
