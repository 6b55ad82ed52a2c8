"""Reads the runner's name and Beam's options without importing Beam."""

import argparse
import json

from boxwright.schemas.config import Runner

_DIRECT = ("direct", "switchingdirect", "fnapi")


def canonical_name(name: str) -> str:
    """Returns `direct`, `flink` or `dataflow` for any spelling of those; and another runner's name as it is."""
    plain = name.lower().removesuffix("runner")
    if plain in _DIRECT:
        return "direct"
    return plain if plain in ("flink", "dataflow") else name


def is_in_process(runner: Runner) -> bool:
    """Tells whether every step runs in the launching process."""
    return canonical_name(runner.name) == "direct" and not wants_processes(runner)


def wants_processes(runner: Runner) -> bool:
    """Tells whether the runner is to have a process for each core, by our setting or by Beam's."""
    return runner.processes or option(runner, "direct_running_mode") == "multi_processing"


def cores_per_task(runner: Runner) -> int | None:
    """Returns how many cores one instance of a step may keep busy, or None for all that its machine has."""
    if canonical_name(runner.name) != "direct":
        return runner.workers or 1  # A cluster starts about one instance for each core.
    return 1 if wants_processes(runner) else runner.workers


def flags(runner: Runner) -> list[str]:
    """Returns the options as Beam's command line. Those after `--` come last, so they win."""
    words = []
    for name, value in runner.options.items():
        if value is True:
            words.append(f"--{name}")
        elif isinstance(value, dict):
            words.append(f"--{name}={json.dumps(value)}")
        elif value is not None and value is not False:
            words += [f"--{name}={item}" for item in (value if isinstance(value, list | tuple) else [value])]
    return [*words, *runner.arguments]


def option(runner: Runner, name: str) -> str | None:
    """Returns the value that Beam will see; "true" for a bare flag."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{name}", dest="value", nargs="?", const="true")
    value: str | None = parser.parse_known_args(flags(runner))[0].value
    return value
