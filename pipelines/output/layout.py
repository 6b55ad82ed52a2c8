"""Where things lie in an output folder."""

from boxwright.schemas import storage

ERRORS = "errors"
WORK = "_work"
FAILED = "_failed"  # The findings of a refused build.
CHECKED = "_checked"  # The findings of a `check`, where the folder holds a dataset.
CONTENTS = "contents.json"  # Beside findings that have no manifest: the files that are ours.
BUILDS = "builds"  # On an object store.
# Hidden, as is local staging, so that even a recursive glob passes over shards that are not published.
PUBLISHING = ".publishing"


def staging_root(output: str) -> str:
    return storage.join(output, WORK, ".staging")


def inspections(output: str) -> str:
    return storage.join(output, WORK, "inspections")


def receipts(output: str) -> str:
    return storage.join(output, WORK, "receipts")


def outcomes(output: str) -> str:
    return storage.join(output, WORK, "outcomes")


def seal(output: str) -> str:
    return storage.join(output, WORK, "seal")
