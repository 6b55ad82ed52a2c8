"""The `boxwright` command: finds the subcommand, and turns failures into a message and an exit status."""

import atexit
import gc
import importlib
import logging
import os
import sys
import warnings
from typing import NoReturn

import click

from boxwright.pipelines.runners.beam_internals import allow_fast_import
from boxwright.pipelines.runners.interrupts import remember_interrupts
from boxwright.schemas.errors import BoxwrightError
from boxwright.schemas.text import printable

_COMMANDS = ("build", "check", "init", "show", "verify", "diff", "audit", "convert")
_INTERRUPTED = 130


class _Commands(click.Group):
    """Imports only the subcommand that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"boxwright.builder.cli.commands.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="boxwright")
@click.option("--debug", is_flag=True, help="Show tracebacks and Beam's log. It may stand anywhere before `--`.")
def boxwright(debug: bool) -> None:
    """Build checked, sharded object-detection training sets.

    Exit status: 0 done; 1 data refused or damaged; 2 wrong call or config; 3 storage or runner failure.
    """


def main() -> NoReturn:
    arguments = sys.argv[1:]
    ours = arguments.index("--") if "--" in arguments else len(arguments)
    debug = "--debug" in arguments[:ours]
    words = [word for word in arguments[:ours] if word != "--debug"]
    arguments = words + arguments[ours:]
    _prepare_process(debug)

    def answer(exit_status: int, message: str) -> int:
        if "--json" in words and words[0] in ("build", "check", "verify"):
            from boxwright.builder.cli.json_output import print_ending

            print_ending(words[0], exit_status, message)
        return exit_status

    try:
        sys.exit(boxwright.main(arguments, prog_name="boxwright", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(answer(2, error.format_message()))
    except (click.Abort, KeyboardInterrupt):
        _say("Interrupted.")
        os._exit(answer(_INTERRUPTED, "Interrupted."))  # At once: worker threads may be in the middle of a long task.
    except Exception as error:
        if debug:
            sys.excepthook(type(error), error, error.__traceback__)
        if isinstance(error, BoxwrightError):
            _say(f"Error: {error}" if error.exit_status else str(error))  # A dry run ends this way too.
            sys.exit(answer(error.exit_status, str(error)))
        advice = "" if debug else " Run again with --debug for the traceback."
        _say(f"Error: {type(error).__name__}: {error}\nThis is unexpected.{advice}")
        sys.exit(answer(BoxwrightError.exit_status, f"{type(error).__name__}: {error}"))


def _prepare_process(debug: bool) -> None:
    allow_fast_import()
    logging.basicConfig(level=logging.INFO if debug else logging.CRITICAL)
    if not debug:
        warnings.simplefilter("ignore")
    # A build makes millions of objects and few cycles. Looking for them less often, and not at exit, saves a second.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0005)  # A thread back from a 1 ms decode must not wait 5 ms for its turn.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # We have our own threads, and its idle ones spin.
    # Pillow keeps a large picture in blocks. The C library gives freed ones back to the system only if they are large.
    os.environ.setdefault("PILLOW_BLOCK_SIZE", "64m")
    remember_interrupts()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # Class names may be outside the terminal's encoding.


def _say(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)
