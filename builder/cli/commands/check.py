from typing import Any

import click

from boxwright.builder.cli.commands.options import Request, job_options, run_job


@click.command()
@job_options
def command(**options: Any) -> int:
    """Write the findings and the report, but no records."""
    return run_job(Request(**options), checking=True)
