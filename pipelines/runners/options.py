"""The runner's name and Beam's options, read without importing Beam."""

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
    """`direct`, `flink` or `dataflow` for any spelling of those; another runner's name as it is."""
    return _OUR_NAMES.get(name.lower().removesuffix("runner"), name)


def flags(runner: Runner) -> list[str]:
    """The options as Beam's command line. Those after `--` come last, so they win."""
    return [*(flag for name, value in runner.options.items() for flag in _flags(name, value)), *runner.arguments]


def _flags(name: str, value: object) -> Iterator[str]:
    if value is True:
        yield f"--{name}"
    elif isinstance(value, list | tuple):
        yield from (f"--{name}={item}" for item in value)
    elif isinstance(value, dict):
        yield f"--{name}={json.dumps(value)}"
    elif value is not None and value is not False:
        yield f"--{name}={value}"
