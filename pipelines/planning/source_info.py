"""Merges the licences and the supercategories of all sources."""

from collections import defaultdict

from boxwright.pipelines.statistics.census import Census
from boxwright.schemas.config import Config
from boxwright.schemas.source_info import SourceInfo


def plan_source_info(census: Census, config: Config) -> SourceInfo:
    """A class takes its supercategory through renames. It has none if the classes that it was joined from disagree."""
    parents = defaultdict(set)
    for index, written, parent in census.supercategories:
        own_labels = config.sources[index].labels
        if (name := own_labels.resolve(written) if own_labels else written) and (name := config.labels.resolve(name)):
            parents[name].add(parent)
    agreed = {name: min(found) for name, found in sorted(parents.items()) if len(found) == 1}
    return SourceInfo(tuple(sorted(census.licenses)), agreed)
