"""Finds the images that the predictions name: by the dataset's ids, or by the original file names."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from boxwright.annotations.values import integer_of
from boxwright.builder.audit.predictions.model import Written, refusal
from boxwright.builder.audit.table import Integers, Table
from boxwright.records.file_names import own_stem, with_suffix
from boxwright.schemas.errors import DataError
from boxwright.schemas.objects import RecordKey
from boxwright.schemas.text import quoted, some

_EXPORTED_DIGITS = 12  # In the name that the coco and yolo formats give an image.
_Candidates = list[list[int]]  # For each name, the images that it may mean.


class Naming(NamedTuple):
    """One way to read all names."""

    images: Integers  # For each name.
    by_id: bool
    split: str | None = None  # The names are unique only within this split.


def namings(written: Written, table: Table) -> list[Naming]:
    """Returns each way in which every name means one image, the likeliest first. Raises DataError if there is none."""
    ids: dict[int | None, list[int]] = {image.source_id: [place] for place, image in enumerate(table.images)}
    by_id = [ids.get(integer_of(posixpath.basename(name)), []) for name in written.names]
    by_name = _by_name(written, table)
    found = [Naming(images, False) for images in _unique(by_name)]
    for split in () if found else dict.fromkeys(image.split for image in table.images):
        inside = [[place for place in places if table.images[place].split == split] for places in by_name]
        found += [Naming(images, False, split) for images in _unique(inside)]
    with_ids = [Naming(images, True) for images in _unique(by_id)]
    is_exported = all(len(posixpath.basename(name)) == _EXPORTED_DIGITS for name in written.names)
    if found := found + with_ids if written.has_file_names and not is_exported else with_ids + found:
        return found
    raise _unmatched(written, table, max(by_name, by_id, key=lambda candidates: sum(map(bool, candidates))))


def _by_name(written: Written, table: Table) -> _Candidates:
    exact, near = defaultdict(list), defaultdict(list)
    for place, image in enumerate(table.images):
        key = RecordKey(image.source, image.filename, "{},{}".format(*image.tile) if image.tile else "")
        exact[with_suffix(exported := own_stem(key), key)].append(place)  # As `file_names: original` settles a clash.
        if image.tile:  # Predictions under the original name are for the whole image.
            exact[exported].append(place)
            continue
        path = posixpath.splitext(image.filename)[0]
        stem = posixpath.basename(path)
        joined = path.replace("/", "_")  # As Ultralytics joins folders.
        for name in {image.filename, path, stem, exported, joined}:
            exact[name].append(place)
        near[_loosely(stem)].append(place)
    return [
        exact.get(name) or exact.get(stem := posixpath.basename(name)) or near.get(_loosely(stem), [])
        for name in written.names
    ]


def _loosely(stem: str) -> str:
    """Ultralytics writes a stem of digits as a number, which loses its leading zeros."""
    return stem.lstrip("0") if stem.isdigit() else unicodedata.normalize("NFC", stem).casefold()


def _unique(candidates: _Candidates) -> Iterator[Integers]:
    """Yields the images if each name has one of its own."""
    if all(len(places) == 1 for places in candidates):
        images = np.array(candidates)[:, 0]
        if len(set(images.tolist())) == len(images):
            yield images


def _unmatched(written: Written, table: Table, candidates: _Candidates) -> DataError:
    named = list(zip(written.names, written.name_places, candidates, strict=True))
    if unknown := [(name, place) for name, place, images in named if not images]:
        ids = [image.source_id for image in table.images]
        return refusal(
            unknown[0][1],
            f"The dataset has no image with the id or file name {quoted(unknown[0][0])}. "
            f"In all, {len(unknown):,} of the {len(named):,} named images are unknown.",
            f"Its ids lie between {min(ids, default=0)} and {max(ids, default=0)}, and can change with a rebuild. "
            "Run the model on the images of this build, or take out the predictions for other images.",
        )
    owners: dict[int, str] = {}
    for name, place, images in named:
        if len(images) > 1:
            files = [f"{quoted(table.images[image].filename)} in {table.images[image].split}" for image in images]
            remedy = "Run the model on the dataset's yolo or coco folder, whose images are named by their ids."
            return refusal(place, f"{quoted(name)} could be any of {some(files)}.", remedy)
        if owners.setdefault(images[0], name) != name:
            problem = f"{quoted(name)} and {quoted(owners[images[0]])} are the same image."
            return refusal(place, problem, "Give the predictions of one run only.")
    raise AssertionError("Names that are all known and all distinct have a naming.")
