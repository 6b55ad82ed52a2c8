"""Chooses the candidates that are worth comparing, brings their fingerprints together, and links those that match."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from boxwright.imaging.fingerprint import as_thumbnails
from boxwright.pipelines.similarity.comparison import compare
from boxwright.pipelines.similarity.search import CANDIDATE, NEIGHBOURS
from boxwright.pipelines.similarity.vectors import LENGTH, oriented

LINK = np.dtype([("id", "<i8"), ("other", "<i8"), ("distance", "<i4"), ("alike_everywhere", "?"), ("unmoved", "?")])

_SAME_COSINE = 0.998
_SAME = 2 * (1 - _SAME_COSINE) * LENGTH**2
_PAIRS_AT_ONCE = 64  # They fit in a processor's cache.


class Picture(Struct, frozen=True, array_like=True, gc=False, tag=0):
    id: int
    fingerprint: bytes


class Candidates(Struct, frozen=True, array_like=True, gc=False, tag=1):
    encoded: bytes  # Of `CANDIDATE`s.


class Pair(Struct, frozen=True, array_like=True, gc=False, tag=2):
    """A picture on its way to the other one, with which it is to be compared."""

    id: int
    distance: int
    other: int
    orientation: int
    other_orientation: int
    fingerprint: bytes


def choose_pairs(rows: Sequence[Picture | Candidates]) -> Iterator[Pair]:
    """Yields the nearest few of each picture's candidates. `rows` holds pictures, and what all cells found for them."""
    fingerprints = {row.id: row.fingerprint for row in rows if isinstance(row, Picture)}
    found = np.frombuffer(b"".join(row.encoded for row in rows if isinstance(row, Candidates)), CANDIDATE)
    chosen: dict[int, dict[int, int]] = {}  # The distances, by picture and by the other picture.
    for id, distance, other, *orientations in sorted(found.tolist()):
        nearer = chosen.setdefault(id, {})
        # A picture that is all but the same as an earlier one has the same neighbours, and is linked through it.
        if other not in nearer and len(nearer) < NEIGHBOURS and min(nearer.values(), default=np.inf) > _SAME:
            nearer[other] = distance
            yield Pair(id, distance, other, orientations[0], orientations[1], fingerprints[id])


def link_pairs(rows: Sequence[Picture | Pair]) -> bytes:
    """Returns the `LINK`s of the pairs that match. `rows` holds pictures, and the pairs in which they are the other."""
    fingerprints = {row.id: row.fingerprint for row in rows if isinstance(row, Picture)}
    pairs, links = [row for row in rows if isinstance(row, Pair)], []
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        batch = pairs[start : start + _PAIRS_AT_ONCE]
        firsts = _stacked([(pair.fingerprint, pair.orientation) for pair in batch])
        seconds = _stacked([(fingerprints[pair.other], pair.other_orientation) for pair in batch])
        for pair, alike, *grades in zip(batch, *compare(firsts, seconds), strict=True):
            if alike:
                links.append((pair.id, pair.other, pair.distance, *grades))
    return np.array(links, LINK).tobytes()


def _stacked(fingerprints: Sequence[tuple[bytes, int]]) -> NDArray[np.uint8]:
    return np.stack([oriented(as_thumbnails([data])[0], orientation) for data, orientation in fingerprints])
