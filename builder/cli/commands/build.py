from typing import Any

import click

from boxwright.builder.cli.commands.options import Request, config_for, job_options


@click.command()
@job_options
@click.option("--to", metavar="tfrecord,lance", help="The record formats to write.")
def command(**options: Any) -> int:
    """Build a dataset from a config, or straight from folders or files of annotations."""
    from boxwright.builder.cli.terminal import run_and_show

    return run_and_show(config_for(Request(**options)))
