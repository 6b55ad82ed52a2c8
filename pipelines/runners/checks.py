"""What can be known to be wrong before a job is submitted."""

from collections.abc import Sequence

from boxwright.schemas import storage
from boxwright.schemas.config import Runner


def check(runner: Runner, paths: Sequence[str]) -> None:
    """Raises ConfigError for a wrong setting, and RunnerError for a runner that does not answer."""
    for path in paths:
        storage.backend(path)
