"""The parts of the plan that depend on the dataset that the build replaces."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from boxwright.dataset import layout
from boxwright.dataset.catalog import REMOVED
from boxwright.pipelines.planning.sharding import SplitLayout
from boxwright.pipelines.statistics.census import Census
from boxwright.pipelines.statistics.history_census import HistoryCensus
from boxwright.schemas.config import Output
from boxwright.schemas.hashing import fingerprint
from boxwright.schemas.manifest import Stable
from boxwright.schemas.remedies import setting
from boxwright.schemas.summary import CHANGE_KINDS, Changes
from boxwright.schemas.text import counted, quoted, some


class OutputFolder(Struct, frozen=True):
    """What the plan needs to know about the output folder as it is."""

    taken: frozenset[str] = frozenset()  # The optional files in whose place someone else's lies.
    # The rest are those of the published dataset. The defaults stand for none.
    labels: dict[str, int] = {}
    build: str = ""
    stable: Stable | None = None
    has_damaged_manifest: bool = False


def first_free_id(history: HistoryCensus, folder: OutputFolder) -> int:
    return max(history.highest_id + 1, folder.stable.next_id if folder.stable else 1)


def plan_stable(
    content: str, split_settings: str, layouts: Mapping[str, SplitLayout], census: Census, folder: OutputFolder
) -> tuple[str, Stable]:
    """Returns the digest of a stable build, and what its manifest has to pass on to the next one."""
    ends = (census.history.highest_own_id + 1 if each.ids is None else each.ids[-1] for each in layouts.values())
    next_id = max(first_free_id(census.history, folder), *ends, 1)
    stable = Stable(content, next_id, {name: tuple(each.sizes) for name, each in layouts.items()}, split_settings)
    # Its ids and shards follow from the content and from the build before.
    unchanged = stable == folder.stable and not census.history.lost
    return folder.build if unchanged else fingerprint(content, folder.build), stable


def summarize_changes(history: HistoryCensus, folder: OutputFolder) -> Changes | None:
    kinds = [kind for kind in CHANGE_KINDS if history.changes[kind]]
    if history.lost - {REMOVED} or not kinds:
        return None
    examples = tuple(record for kind in kinds for record in history.examples[kind])
    return Changes({kind: history.changes[kind] for kind in kinds}, examples, layout.CHANGES not in folder.taken)


def history_notes(history: HistoryCensus, folder: OutputFolder, output: Output) -> Iterator[str]:
    if shards := history.lost - {REMOVED}:
        lost = some([*map(quoted, sorted(shards))])
        fate = " Their images count as new, and get new ids." * output.stable
        yield f"Parts of the dataset that was here are damaged ({lost}), so there is no {layout.CHANGES}.{fate}"
    if output.stable and REMOVED in history.lost:
        yield f"{layout.CATALOG}/{REMOVED} cannot be read, so images that were removed get new ids if they return."
    if output.stable and folder.has_damaged_manifest:
        yield "The manifest of the dataset that was here is damaged, so its ids, splits and shards are not kept."
    if folder.stable and not output.stable and output.formats:
        yield f"The dataset that was here was stable. Without {setting('output.stable', True)} its ids are not kept."


def uneven_notes(layouts: Mapping[str, SplitLayout], output: Output) -> Iterator[str]:
    uneven = [
        f"{quoted(name)} has {counted(len(each.sizes), 'shard')} of {min(each.sizes.values()):,} to "
        f"{max(each.sizes.values()):,} records, where about {each.capacity:,} each are wanted"
        for name, each in layouts.items()
        if each.is_uneven
    ]
    if uneven and output.formats:
        yield (
            f"The shards have become uneven: {some(uneven)}. To write them all again with the same ids and splits, "
            f"build once with {setting('output.rebalance', True)}"
        )
