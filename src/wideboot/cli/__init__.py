"""The command line. It holds no statistics: each command parses, makes one call, and saves.

Command modules import nothing heavy at the top, so that `--help` is instant.
"""

import atexit
import gc
import logging
import os
import pkgutil
import signal
import sys
from importlib import import_module
from typing import Any

import click

import wideboot
from wideboot.errors import WidebootError

# Each other public module here is one command, defined as `command`.
COMMANDS = sorted(
    module.name
    for module in pkgutil.iter_modules(__path__)
    if module.name != "shared" and not module.name.startswith("_")
)
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
_SECONDS_PER_TURN = 0.0002


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WidebootError as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from None
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:  # without its context, it prints as one line
            raise click.UsageError(error.format_message()) from None
        except MemoryError:
            raise click.ClickException("out of memory; try a lower --memory or --threads") from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(wideboot.__version__, prog_name="wideboot")
def cli() -> None:
    """How much of a result from wide data would survive a re-run?"""


def main() -> None:
    # Tasks run on our own threads; idle BLAS threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.getLogger("wideboot").addHandler(logging.StreamHandler(sys.stderr))
    # A cluster ends a job this way. Unwinding removes drafts and the workers' data.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Importing makes a million objects and no garbage, and tearing them down takes half a second.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A thread that imports or draws would hold up each of the others' short steps for 5 ms.
    sys.setswitchinterval(_SECONDS_PER_TURN)
    try:
        cli(prog_name="wideboot")
    except SystemExit as ending:
        if ending.code:
            raise
    atexit._run_exitfuncs()  # without a home, Matplotlib has a temporary folder to remove
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
