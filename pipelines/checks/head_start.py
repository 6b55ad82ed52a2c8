"""Inspects images on the cores that idle while Beam is imported and the annotations are parsed.

It only saves time: the graph takes an inspection from here if it asks for that very file with those very options.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from boxwright import storage
from boxwright.annotations.container import ContainerParser
from boxwright.annotations.listing import files_below, is_image_name
from boxwright.annotations.registry import PARSERS
from boxwright.pipelines.checks import prerender
from boxwright.pipelines.checks.inspector import Inspector
from boxwright.pipelines.context import RunContext
from boxwright.pipelines.spool import Renders
from boxwright.schemas.config import Config
from boxwright.schemas.objects import ImageFile
from boxwright.storage.system import core_count

# No annotation may name these files, so the work on them is bounded.
_MOST_FILES = 20_000
_LARGEST_FILE = 32 << 20


@contextmanager
def inspecting_early(config: Config, context: RunContext) -> Iterator[None]:
    """Inspects until the graph begins to, and lets both keep what they render. The job must run in this process."""
    if context.renders is None and prerender.is_worthwhile(config):  # Another build may be reading the ones there.
        context.renders = Renders()
    inspector, early, lock = Inspector(config), context.early, threading.Lock()
    takes_all = not (config.limit or config.select.include or config.select.exclude)
    if not takes_all or core_count() == 1 or inspector.waits or inspector.has_earlier_work():
        yield
        return
    # Only the annotations tell which splits are declared, so this is a guess.
    declared = {source.split for source in config.sources}
    by_folder = any(source.split_by_folder for source in config.sources)
    fingerprints = config.looks_for_near_copies(declared) or (by_folder and config.may_look_for_near_copies)
    files, options = _files(config), inspector.options(fingerprints=fingerprints)

    def work() -> None:
        with suppress(Exception):  # If it matters, the graph meets it again.
            while not early.over:
                with lock:
                    file = next(files, None)
                if file is None:
                    return
                (early.found[file, options],) = inspector.inspect_anew([file], options)

    for _ in range(config.runner.workers or core_count()):
        (thread := threading.Thread(target=work, name="inspect-early", daemon=True)).start()
        early.threads.append(thread)
    try:
        yield
    except Exception:
        early.finish()
        raise
    finally:
        early.over = True  # Ctrl-C does not wait.
    early.finish()


def _files(config: Config) -> Iterator[ImageFile]:
    """Loads the parsers at once: a thread must not import them while some modules are hidden from Beam."""
    sources = (source for source in config.sources if not issubclass(PARSERS[source.format], ContainerParser))
    return _images_in([*filter(storage.local_path, dict.fromkeys(source.images for source in sources))])


def _images_in(folders: list[str]) -> Iterator[ImageFile]:
    for _, entry in islice((each for folder in folders for each in files_below(folder)), _MOST_FILES):
        if is_image_name(entry.path) and entry.stamp and 0 < entry.size <= _LARGEST_FILE:
            yield ImageFile(entry.path, entry.size, entry.stamp)
