from typing import Any

import click

from boxwright.builder.cli.commands.options import Request, job_options, run_job


@click.command()
@job_options
@click.option("--to", metavar="tfrecord,lance", help="The record formats to write.")
def command(**options: Any) -> int:
    """Build a dataset from a config, or straight from folders or files of annotations."""
    return run_job(Request(**options))
