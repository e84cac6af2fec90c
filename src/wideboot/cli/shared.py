"""The options that every analysis has, and the steps that every analysis command takes."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import wideboot
from wideboot.errors import InputError
from wideboot.extras import import_extra
from wideboot.files import check_outputs, suffixed
from wideboot.limits import WholeProcess, usable_cores

if TYPE_CHECKING:
    from wideboot.results import Result


FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
FRACTION = click.FloatRange(0, 1, min_open=True, max_open=True)
POSITIVE = click.IntRange(min=1)
_SECONDS_TO_START = 0.5  # of a large analysis, which until then needs the GIL itself


def options[F: Callable[..., Any]](*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator, in the order that `--help` lists them."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def choice(*names: str) -> click.Choice[str]:
    return _AnyCase(names)


class _AnyCase(click.Choice[str]):
    """Accepts any letter case, but shows the names as the field writes them."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        spellings = {name.casefold(): name for name in self.choices}
        return super().convert(spellings.get(str(value).casefold(), value), param, ctx)


def _whole_process(_: click.Context, __: click.Parameter, mebibytes: int | None) -> int | None:
    return None if mebibytes is None else WholeProcess(mebibytes)


seed_option = click.option(
    "--seed", "rng", type=click.IntRange(min=0), help="Fixes the answer; recorded if not given."
)
threads_option = click.option(
    "--threads", type=POSITIVE, help="Threads to use.  [default: all usable cores]"
)
save_replicates_option = click.option(
    "--save-replicates", type=FILE, help="Save the counts drawn, as a .npy file."
)
memory_option = click.option(
    "--memory",
    type=POSITIVE,
    metavar="MIB",
    callback=_whole_process,
    help="Memory to stay within.  [default: half the machine's, or the job's limit]",
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Compute on the workers of this Dask scheduler."
)
no_report_option = click.option("--no-report", is_flag=True, help="Skip the HTML page.")
out_option = click.option("--out", metavar="PREFIX", default="wideboot", help="Prefix of outputs.")
quiet_option = click.option("--quiet", "--silent", is_flag=True, help="Print nothing but errors.")

analysis_options = options(
    click.option(
        "-B",
        "--n-resamples",
        type=POSITIVE,
        help="Bootstrap replicates.  [default: 1000]",
    ),
    seed_option,
    click.option(
        "--ci", "confidence_level", type=FRACTION, default=0.95, help="Level of intervals."
    ),
    click.option("--replicates", type=FILE, help="Your own B x n counts, as a .npy file."),
    save_replicates_option,
    threads_option,
    memory_option,
    out_option,
    no_report_option,
    quiet_option,
)


def set_quiet(quiet: bool) -> None:
    logging.getLogger("wideboot").setLevel(logging.ERROR if quiet else logging.INFO)


def run_analysis(
    name: str,
    *data: Any,
    suffixes: Iterable[str],
    out: str,
    no_report: bool,
    quiet: bool,
    save_replicates: Path | None,
    **keywords: Any,
) -> Result:
    """Check the outputs, call `wideboot.<name>`, save its result and print the summary.

    `suffixes` are those of the files that the analysis writes besides the page and the record.
    """
    outputs = [suffixed(out, suffix) for suffix in (*suffixes, ".json")]
    outputs += [] if no_report else [suffixed(out, ".html")]
    outputs += [save_replicates] if save_replicates else []
    check_outputs(outputs, [item for item in (*data, *keywords.values()) if isinstance(item, Path)])
    result = call(name, *data, quiet=quiet, has_page=not no_report, **keywords)
    paths = wideboot.save(result, out, report=not no_report, replicates=save_replicates)
    if not quiet:
        click.echo(wideboot.summary(result))
        click.echo(f"Wrote {', '.join(map(str, paths))}.")
    return result


def call(
    name: str,
    *data: Any,
    quiet: bool,
    has_page: bool = False,
    scheduler: str | None = None,
    **keywords: Any,
) -> Any:
    """Options that were not given are left to the Python function's defaults."""
    set_quiet(quiet)
    if keywords["threads"]:
        os.environ.setdefault("POLARS_MAX_THREADS", str(min(keywords["threads"], usable_cores())))
    analysis = getattr(wideboot, name)  # imports polars, which reads that setting only once
    given = {key: value for key, value in keywords.items() if value not in (None, ())}
    with ExitStack() as stack:
        if scheduler is not None:
            given["executor"] = stack.enter_context(_dask_client(scheduler))
        if has_page and keywords["threads"] != 1:
            importing = threading.Timer(_SECONDS_TO_START, _import_for_pages)
            importing.start()
            stack.callback(importing.join)
            stack.callback(importing.cancel)
        return analysis(*data, progress=not quiet and sys.stderr.isatty(), **given)


def _import_for_pages() -> None:
    """This takes half a second, and can share the cores with kernels."""
    for name in ("figure", "backends.backend_svg", "backends.backend_agg"):
        import_module(f"matplotlib.{name}")


def _dask_client(address: str) -> Any:
    client = import_extra("distributed", "dask", "--scheduler").Client
    # Dask would print its own tracebacks before our one line about a lost scheduler.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
