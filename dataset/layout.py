"""Where things lie in an output folder."""

import re

from boxwright import storage
from boxwright.schemas.errors import ConfigError
from boxwright.storage.local import PARTIAL_PREFIX

ERRORS = "errors"
WORK = "_work"
FAILED = "_failed"  # The findings of a refused build.
CHECKED = "_checked"  # The findings of a `check`, where the folder holds a dataset.
CONTENTS = "contents.json"  # Beside findings that have no manifest: the files that are ours.
BUILDS = "builds"  # On an object store.
# Hidden, as is local staging, so that even a recursive glob passes over shards that are not published.
PUBLISHING = ".publishing"
PARTIAL = re.compile(re.escape(PARTIAL_PREFIX) + "[0-9a-f]{16}")  # The name of a local file while it is written.


def staging_root(output: str) -> str:
    return storage.join(output, WORK, ".staging")


def inspections(output: str) -> str:
    return storage.join(output, WORK, "inspections")


def receipts(output: str) -> str:
    return storage.join(output, WORK, "receipts")


def outcomes(output: str) -> str:
    return storage.join(output, WORK, "outcomes")


def seal(output: str) -> str:
    return storage.join(output, WORK, "boxwright-seal")  # It is overwritten unread, so its name must be ours alone.


def in_the_way(path: str) -> ConfigError:
    return ConfigError(
        f"{path} is in the way, and no manifest says that boxwright wrote it. "
        "Move it away, or choose another output folder."
    )
