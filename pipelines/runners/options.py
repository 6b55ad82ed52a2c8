"""Reads the runner's name and Beam's options without importing Beam."""

import argparse
import json
from collections.abc import Iterator

from boxwright.schemas.config import Runner

_OUR_NAMES = {
    "direct": "direct",
    "switchingdirect": "direct",
    "fnapi": "direct",
    "flink": "flink",
    "dataflow": "dataflow",
}


def canonical_name(name: str) -> str:
    """Returns `direct`, `flink` or `dataflow` for any spelling of those; and another runner's name as it is."""
    return _OUR_NAMES.get(name.lower().removesuffix("runner"), name)


def is_in_process(runner: Runner) -> bool:
    """Tells whether every step runs in the launching process."""
    return canonical_name(runner.name) == "direct" and not wants_processes(runner)


def wants_processes(runner: Runner) -> bool:
    """Tells whether the runner is to have a process for each core, by our setting or by Beam's."""
    return runner.processes or option(runner, "direct_running_mode") == "multi_processing"


def flags(runner: Runner) -> list[str]:
    """Returns the options as Beam's command line. Those after `--` come last, so they win."""
    return [*(flag for name, value in runner.options.items() for flag in _flags(name, value)), *runner.arguments]


def switched_off(runner: Runner) -> list[str]:
    """Returns the options set to false, for which a command line has no common spelling."""
    return [name for name, value in runner.options.items() if value is False and option(runner, name) is None]


def option(runner: Runner, name: str) -> str | None:
    """Returns the value that Beam will see; "true" for a bare flag."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{name}", dest="value", nargs="?", const="true")
    value: str | None = parser.parse_known_args(flags(runner))[0].value
    return value


def _flags(name: str, value: object) -> Iterator[str]:
    if value is True:
        yield f"--{name}"
    elif isinstance(value, list | tuple):
        yield from (f"--{name}={item}" for item in value)
    elif isinstance(value, dict):
        yield f"--{name}={json.dumps(value)}"
    elif value is not None and value is not False:
        yield f"--{name}={value}"
