"""Joins linked pictures into clusters, and cuts those that chained through a video or the frames of a fixed camera."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from boxwright.pipelines.similarity.pairs import LINK
from boxwright.schemas.config import Config
from boxwright.schemas.hashing import HASH_RANGE, seeded
from boxwright.schemas.limits import NEVER_OVERSIZED
from boxwright.schemas.splits import TRAIN
from boxwright.schemas.text import counted

_MOST_DROPPED_AT_ONCE = 0.1  # As a share of all images.

Indices = NDArray[np.intp]


class Membership(Struct, frozen=True, array_like=True, gc=False, tag=0):
    id: int  # The picture's.
    cluster: int  # The lowest id in its cluster.
    chain: int | None  # The lowest id in the cluster before that was cut, if it was.
    split_hash: int | None  # For a piece of a chain: its place along that, on the scale of a seeded hash.


class Clusters(NamedTuple):
    members: list[Membership]
    note: str | None  # If chains were cut.


def size_limit(declared: Mapping[str | None, int], config: Config) -> int:
    """Returns how many pictures a cluster may have before it counts as a chain: as many as the smallest split."""
    sizes = Counter({split: images for split, images in declared.items() if split})
    for split, ratio in (config.splits.ratios or {TRAIN: 1}).items() if declared.get(None) else ():
        sizes[split] += round(ratio * declared[None])
    limit = min(sizes.values())
    if config.select.drop_similar:
        limit = min(limit, round(_MOST_DROPPED_AT_ONCE * sum(declared.values())))
    return max(NEVER_OVERSIZED, limit)


def find_clusters(batches: Iterable[bytes], limit: int, seed: int) -> Clusters:
    """Returns a membership for each picture in the `LINK`s."""
    links = np.frombuffer(b"".join(batches), LINK)
    if not len(links):
        return Clusters([], None)
    links = links[np.lexsort((links["other"], links["id"], links["distance"]))]  # The closest first.
    ids, ends = np.unique([links["id"], links["other"]], return_inverse=True)
    graph = _Graph(len(ids), *ends.reshape(2, -1))

    kept = np.ones(len(links), bool)
    chains = clusters = graph.components(kept)
    # Each test is tighter than the one before, and applies only to the clusters that are still too large.
    for passes in (links["alike_everywhere"], graph.first_links(links["alike_everywhere"]), links["unmoved"]):
        kept &= passes | (np.bincount(clusters)[clusters[graph.starts]] <= limit)
        clusters = graph.components(kept)

    was_cut = np.isin(chains, chains[clusters != chains])
    order = graph.walk(chains)
    places: dict[int, int] = {}
    for first, pictures in groupby(order[was_cut[order]], key=chains.__getitem__):
        places |= _places(clusters[list(pictures)].tolist(), start=seeded(seed, "chain", str(ids[first])))
    cut_from = (chain if cut else None for chain, cut in zip(ids[chains].tolist(), was_cut, strict=True))
    members = zip(ids.tolist(), ids[clusters].tolist(), cut_from, map(places.get, clusters.tolist()), strict=True)
    return Clusters([Membership(*member) for member in members], _note(clusters[was_cut], limit))


class _Graph:
    """Links between pictures that are numbered from 0. SciPy is slow to import, and most builds have no link."""

    def __init__(self, count: int, starts: Indices, ends: Indices) -> None:
        self._count, self.starts, self._ends = count, starts, ends

    def components(self, kept: NDArray[np.bool_]) -> Indices:
        """Returns, for each picture, the lowest number that it reaches through the kept links."""
        from scipy.sparse.csgraph import connected_components

        _, labels = connected_components(self._matrix(kept), directed=False)
        lowest: Indices = np.unique(labels, return_index=True)[1][labels]
        return lowest

    def first_links(self, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Marks the first link that starts at each picture.

        Links lead to lower ids, which are random. So these make one tree of any number of copies. Along a video they
        make a tree for each stretch, whose root is the frame that has no earlier neighbour.
        """
        marked = np.zeros_like(among)
        marked[among.nonzero()[0][np.unique(self.starts[among], return_index=True)[1]]] = True
        return marked

    def walk(self, components: Indices) -> Indices:
        """Returns all pictures, component by component, in an order that keeps the closest together."""
        from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree

        firsts = np.unique(components)  # With links between these, one walk reaches everything.
        joined = _Graph(self._count, np.append(self.starts, firsts[1:]), np.append(self._ends, firsts[:-1]))
        tree = minimum_spanning_tree(joined._matrix(np.ones(len(joined.starts), bool)))
        order: Indices = depth_first_order(tree, 0, directed=False, return_predecessors=False)
        return order[np.argsort(components[order], kind="stable")]

    def _matrix(self, kept: NDArray[np.bool_]) -> Any:
        """Weighs each link by its rank, so that there are no ties."""
        from scipy.sparse import csr_matrix

        return csr_matrix((kept.nonzero()[0] + 1.0, (self.starts[kept], self._ends[kept])), (self._count,) * 2)


def _places(clusters: list[int], start: int) -> dict[int, int]:
    """Spreads the pieces of a chain evenly over all hashes, in order. So each split gets a stretch of its size."""
    places, before = {}, 0
    for cluster, size in Counter(clusters).items():
        places[cluster] = (start + HASH_RANGE * (2 * before + size) // (2 * len(clusters))) % HASH_RANGE
        before += size
    return places


def _note(clusters: Indices, limit: int) -> str | None:
    if not len(clusters):
        return None
    sizes = np.unique(clusters, return_counts=True)[1]
    return (
        f"{len(clusters):,} pictures chained into oversized groups of near-copies (more than {limit:,}), as the "
        "frames of a fixed camera or a long video do, or many crops of one photo. A tighter test cut them into "
        f"{counted(len(sizes), 'group')}, the largest of {sizes.max():,}. To score on new scenes, keep each camera, "
        "video or photo in one split with `splits.group_by`."
    )
