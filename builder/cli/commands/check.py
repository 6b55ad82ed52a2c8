from typing import Any

import click

from boxwright.builder.cli.commands.options import Request, config_for, job_options


@click.command()
@job_options
def command(**options: Any) -> int:
    """Write the findings and the report, but no records."""
    from boxwright.builder.cli.terminal import run_and_show

    return run_and_show(config_for(Request(**options), checking=True))
