"""The stage that finds near-copies. Only fingerprints and their vectors travel, and no step holds them all.

    describe > sample > find centres > look up > search cells > choose pairs > compare > cluster > join

Images without a fingerprint pass straight through.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsList
from msgspec import Struct
from msgspec.structs import replace

from boxwright.imaging.fingerprint import FLAT
from boxwright.pipelines.planning.grouping import copies_key
from boxwright.pipelines.similarity import pairs, search
from boxwright.pipelines.similarity.clusters import Membership, find_clusters, size_limit
from boxwright.pipelines.similarity.vectors import Vectors, vector_of
from boxwright.pipelines.statistics.collector import FindingCollector
from boxwright.pipelines.transforms.on_threads import OnThreads
from boxwright.pipelines.transforms.shuffle import BATCH_TYPE, Batch, Group, as_batch, gather, rows_of, spread
from boxwright.pipelines.transforms.steps import Send, Steps
from boxwright.schemas.config import Config
from boxwright.schemas.hashing import digest
from boxwright.schemas.objects import CheckedImage

_ROUTES = _FINISHED, _WAITING, _VECTORS, _PICTURES = "finished", "waiting", "vectors", "pictures"


class _Index(NamedTuple):
    centres: Vectors
    size_limit: int


class _Waiting(Struct, frozen=True, array_like=True, gc=False, tag=1):
    """An image whose `cluster` is still the id of its own picture."""

    image: CheckedImage


def find_near_copies(images: beam.PCollection, steps: Steps, config: Config) -> beam.PCollection:
    """Gives each image that has a fingerprint its `cluster`. Returns all images as `Group`s, by their `copies_key`."""
    buckets = steps.buckets
    if not config.may_look_for_near_copies:
        return steps.shuffle(
            "ByContent", images, lambda image: [_by_content(replace(image, fingerprint=None), buckets)]
        )
    described = steps.run("Describe", images, partial(_describe, buckets=buckets), routes=_ROUTES)
    memberships = _find_memberships(described[_VECTORS], described[_PICTURES], steps, config)
    joined = gather("ByPicture", described[_WAITING], memberships)
    clustered = steps.scatter("Join", joined, partial(_join, buckets=buckets, config=config))
    return gather("ByContent", described[_FINISHED], clustered)


def _find_memberships(
    vectors: beam.PCollection, pictures: beam.PCollection, steps: Steps, config: Config
) -> beam.PCollection:
    buckets, vectors = steps.buckets, gather("Vectors", vectors)
    index = AsList(  # It is empty where no image has a fingerprint.
        vectors
        | "Sample" >> beam.Map(_take_sample)
        | "MergeSamples" >> beam.CombineGlobally(_merge_samples).without_defaults()
        | "FindCentres" >> beam.Map(_make_index, config)
    )
    cells = steps.shuffle("LookUp", vectors, _look_up, index)
    candidates = cells | "Search" >> beam.FlatMap(_search, buckets).with_output_types(BATCH_TYPE)
    chosen = steps.scatter("Choose", gather("Candidates", candidates, pictures), partial(_choose, buckets=buckets))
    compare = beam.ParDo(OnThreads(_compare, config.runner)).with_output_types(BATCH_TYPE)
    links = gather("Links", gather("Pairs", chosen, pictures) | "Compare" >> compare)
    cluster = partial(_cluster, seed=config.splits.seed, buckets=buckets)
    return steps.run("Cluster", links, cluster, index, routes=[_FINISHED])[_FINISHED]


def _by_content(image: CheckedImage, buckets: int) -> tuple[int, CheckedImage]:
    return spread(copies_key(image), buckets), image


def _describe(image: CheckedImage, collector: FindingCollector, buckets: int) -> Iterator[Send]:
    if (fingerprint := image.fingerprint) is not None:
        collector.census.fingerprinted = True
        id = digest(fingerprint or image.sha256.encode())
        image = replace(image, fingerprint=None, cluster=id)
    if fingerprint in (None, FLAT):
        yield Send(_FINISHED, *_by_content(image, buckets))
    else:
        yield Send(_WAITING, id % buckets, _Waiting(image))
        yield Send(_VECTORS, id % buckets, search.Described(id, vector_of(fingerprint), image.split))
        yield Send(_PICTURES, id % buckets, pairs.Picture(id, fingerprint))


def _take_sample(group: Any) -> Any:
    return search.take_sample(rows_of(group, search.Described))


def _merge_samples(samples: Any) -> Any:
    return search.merge_samples(samples)


def _make_index(sample: Any, config: Any) -> Any:
    return _Index(search.find_centres(sample), size_limit(sample.images, config))


def _look_up(group: Group, index: list[_Index]) -> Iterator[tuple[int, bytes]]:
    return search.look_up(rows_of(group, search.Described), index[0].centres)


def _search(cell: Any, buckets: int) -> Any:
    found = search.search_cell(rows_of(cell, bytes))
    numbers = found["id"] % buckets
    return [as_batch(number, [pairs.Candidates(found[numbers == number].tobytes())]) for number in {*numbers.tolist()}]


def _choose(group: Group, buckets: int) -> Iterator[tuple[int, pairs.Pair]]:
    return (
        (pair.other % buckets, pair) for pair in pairs.choose_pairs(rows_of(group, pairs.Picture | pairs.Candidates))
    )


def _compare(group: Group) -> Batch:
    return as_batch(0, [pairs.link_pairs(rows_of(group, pairs.Picture | pairs.Pair))])


def _cluster(links: Group, collector: FindingCollector, index: list[_Index], seed: int, buckets: int) -> Iterator[Send]:
    members, note = find_clusters(rows_of(links, bytes), index[0].size_limit, seed)
    collector.census.notes.update([note] if note else [])
    return (Send(_FINISHED, member.id % buckets, member) for member in members)


def _join(group: Group, buckets: int, config: Config) -> Iterator[tuple[int, CheckedImage]]:
    rows = rows_of(group, _Waiting | Membership)
    members = {row.id: row for row in rows if isinstance(row, Membership)}
    for image in (row.image for row in rows if isinstance(row, _Waiting)):
        if image.cluster is not None and (member := members.get(image.cluster)):
            split_hash = member.split_hash if config.splits.keep_similar_together else None
            image = replace(image, cluster=member.cluster, chain=member.chain, split_hash=split_hash)
        yield _by_content(image, buckets)
