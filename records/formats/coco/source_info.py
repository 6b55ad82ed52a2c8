"""The licences and supercategories of a COCO file. They span the shards, so only `finish` knows them."""

from collections.abc import Mapping, Sequence

from boxwright.records.formats.coco.entries import Entry
from boxwright.schemas.source_info import License


def numbered(licenses: Sequence[License]) -> dict[License, License]:
    """Returns what to write for each. Ids stay, unless sources give one id to different licences."""
    if len({each.id for each in licenses}) == len(licenses):
        return {each: each for each in licenses}
    distinct = dict.fromkeys((each.name, each.url) for each in licenses)
    ids = {terms: number for number, terms in enumerate(distinct, 1)}
    return {each: License(ids[each.name, each.url], each.name, each.url) for each in licenses}


def with_supercategories(categories: list[Entry], parents: Mapping[str, str], *, for_rf_detr: bool) -> list[Entry]:
    """Gives the key to every category or to none. A class with no supercategory is its own, as COCO's `person` is."""
    names = {entry["name"] for entry in categories}
    if for_rf_detr:
        # It leaves out a class that is another's supercategory and has no box in train, and then fails on one in valid.
        parents = {name: parent for name, parent in parents.items() if parent not in names}
    elif names.isdisjoint(parents):
        return categories
    return [entry | {"supercategory": parents.get(entry["name"], entry["name"])} for entry in categories]
