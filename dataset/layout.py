"""Where things lie in an output folder."""

import re
from collections.abc import Iterable

from boxwright.schemas.errors import ConfigError
from boxwright.storage.local import PARTIAL_PREFIX

REPORT = "report.html"
STATISTICS = "statistics.json"
ERRORS = "errors"
SIMILAR = "similar.jsonl"
CHANGES = "changes.jsonl"
FINDINGS_TABLE = "findings.csv"
PROVENANCE = "provenance.json"
# Release 0.1 did not write these, so a user may have a file of that name. Theirs then stays, and ours is left out.
OPTIONAL_FILES = SIMILAR, CHANGES, FINDINGS_TABLE, PROVENANCE
CATALOG = ".catalog"
# The same holds for the files that describe a format's shards to other libraries.
DESCRIPTIONS = {
    "tfrecord": ("dataset_info.json", "features.json", "image.object.class.label.labels.txt"),
    "parquet": ("_README.md", "_croissant.json", ".huggingface.yaml"),
}
FAILED = "_failed"  # The findings of a refused build.
CHECKED = "_checked"  # The findings of a `check`, where the folder holds a dataset.
CONTENTS = "contents.json"  # Beside findings that have no manifest: the files that are ours.
BUILDS = "builds"  # On an object store.
WORK = "_work"
INSPECTIONS = f"{WORK}/inspections"
SHARD_CACHE = f"{WORK}/receipts"
JOB_RESULTS = f"{WORK}/outcomes"  # What a job hands back to the process that started it.
STAMPS_DIGEST = f"{WORK}/boxwright-seal"  # It is overwritten unread, so its name must be ours alone.
LAST_RESULT = f"{WORK}/boxwright-result"  # The same holds for these two.
THUMBNAILS = f"{WORK}/boxwright-thumbnails"
# These two are hidden, so that even a recursive glob passes over shards that are not published.
STAGING = f"{WORK}/.staging"
PUBLISHING = ".publishing"
PARTIAL = re.compile(re.escape(PARTIAL_PREFIX) + "[0-9a-f]{16}")  # The name of a local file while it is written.


def top_names(paths: Iterable[str]) -> set[str]:
    return {path.partition("/")[0] for path in paths}


def in_the_way(path: str) -> ConfigError:
    return ConfigError(
        f"{path} is in the way, and no manifest says that boxwright wrote it. "
        "Move it away, or choose another output folder."
    )
