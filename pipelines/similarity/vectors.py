"""Describes a fingerprint by 64 small whole numbers, so that near-copies lie close together.

Sums of their products are exact in float32. So the search gives the same result on every processor and in any order.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxwright.imaging.fingerprint import SIDE, as_thumbnails

ORIENTATIONS = 8  # Mirrored from left to right if bit 0 is set, from top to bottom with bit 1, transposed with bit 2.
LENGTH = 256  # Of a vector, unless one of its terms had to be clipped to a byte.

_TERMS = 8
_COSINES = np.cos(np.pi * np.outer(range(_TERMS), np.arange(SIDE) + 0.5) / SIDE)
_FREQUENCIES = np.hypot(*np.indices((_TERMS, _TERMS)))
# Unweighted, the coarsest terms of a photo outweigh the rest. The finest are those that a crop changes most.
_WEIGHTS = _FREQUENCIES * np.exp(-0.5 * (_FREQUENCIES / 5) ** 2)
_SIGNS = (-1) ** np.arange(_TERMS, dtype=np.float32)

Vectors = NDArray[np.float32]  # A row of 64 for each.


def vector_of(fingerprint: bytes) -> bytes:
    """Returns the lowest terms of the cosine transform. Neither brightness nor contrast changes them."""
    terms = _COSINES @ as_thumbnails([fingerprint])[0] @ _COSINES.T * _WEIGHTS
    return bytes(np.rint(terms * LENGTH / max(1, np.linalg.norm(terms))).clip(-127, 127).astype(np.int8).tobytes())


def as_vectors(encoded: Iterable[bytes]) -> Vectors:
    return np.frombuffer(b"".join(encoded), np.int8).reshape(-1, _TERMS**2).astype(np.float32)


def in_every_orientation(vectors: Vectors) -> NDArray[np.float32]:
    """Returns eight vectors for each: those that its thumbnail would have after `oriented`."""
    terms = vectors.reshape(-1, _TERMS, _TERMS)
    signs = np.array([np.ones_like(_SIGNS), _SIGNS])
    mirrored = [
        each * np.outer(down, across) for each in (terms, terms.swapaxes(1, 2)) for down in signs for across in signs
    ]
    return np.stack(mirrored, axis=1).reshape(-1, ORIENTATIONS, _TERMS**2)


def oriented(thumbnail: NDArray[Any], orientation: int) -> NDArray[Any]:
    transposed = thumbnail.T if orientation & 4 else thumbnail
    return transposed[:: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1]


def squared_distances(first: Vectors, second: Vectors) -> NDArray[np.float32]:
    """Returns a row for each of the first, with a column for each of the second."""
    distances: NDArray[np.float32] = first @ (-2 * second.T)
    distances += np.square(first).sum(axis=1, keepdims=True)
    distances += np.square(second).sum(axis=1)
    return distances
