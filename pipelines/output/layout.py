"""Where things lie in an output folder."""

from boxwright.schemas import storage
from boxwright.schemas.config import Output
from boxwright.schemas.manifest import MANIFEST_NAME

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


def own_prefixes(folder: str, output: Output) -> tuple[str, ...]:
    """How the paths of our own files start where the output lies in an input folder, so that we do not read them."""
    start, real_folder, real_output = folder.rstrip("/"), storage.real(folder), storage.real(output.path)
    if inside := storage.below(real_folder, real_output):
        return (f"{start}/{inside}/",)
    if real_folder != real_output:
        return ()
    folders = (f"{name}/" for name in (WORK, FAILED, CHECKED, ERRORS, BUILDS, *output.formats))
    return tuple(f"{start}/{name}" for name in (*folders, MANIFEST_NAME, "statistics.json", CONTENTS))
