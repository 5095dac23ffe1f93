"""The commands under one name, and how their errors become exit statuses."""

import errno
import gc
import io
import os
import sys
import traceback
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from wavetank.cli.diff import diff
from wavetank.cli.doctor import doctor
from wavetank.cli.gem5.command import CONTEXT_SETTINGS, gem5
from wavetank.cli.gpus import gpus
from wavetank.cli.inspect import inspect
from wavetank.cli.pager import pager
from wavetank.cli.replay import replay
from wavetank.cli.report import report
from wavetank.cli.run import run
from wavetank.cli.setup_guest import setup_guest
from wavetank.cli.setup_rocm import setup_rocm
from wavetank.cli.sweep import sweep
from wavetank.errors import UsageError, WavetankError

USAGE_STATUS = 2
FAILURE_STATUS = 125
# With Python's own 700, a tenth of start-up goes to searching modules for garbage.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
_NO_MEMORY = (
    "the host has refused memory. wavetank reserves gigabytes of addresses that it does not use, "
    "so lift any `ulimit -v` or `ulimit -d`"
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Plain help and errors: they start faster, and a user's text is never taken for markup.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(context_settings={"allow_interspersed_args": False})(run)
app.command()(replay)
app.command()(sweep)
app.command(context_settings=CONTEXT_SETTINGS)(gem5)
app.command()(report)
app.command()(diff)
app.command()(inspect)
app.command()(gpus)
app.command()(pager)
app.command()(doctor)
app.command()(setup_rocm)
app.command()(setup_guest)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"wavetank {version('wavetank')}")
        raise typer.Exit


def _show_include_dir(wanted: bool) -> None:
    if wanted:
        print(Path(__file__).parents[1] / "include")
        raise typer.Exit


@app.callback()
def _wavetank(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
    include_dir: Annotated[
        bool,
        typer.Option(
            "--include-dir", callback=_show_include_dir, help="Show wavetank.h's folder and exit."
        ),
    ] = False,
) -> None:
    """An AMD GPU in software: runs unmodified HIP, HSA and OpenCL programs with no GPU.

    \b
    Start with:
      wavetank doctor
      wavetank run -- ./program

    wavetank's own failures exit with 125, and usage errors with 2.
    """


def _fail(message: object, status: int) -> NoReturn:
    print(f"wavetank: {message}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    """Run the command line and exit."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # NumPy's BLAS is never used, and would take a thread and a large buffer for each core.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="wavetank")
    except UsageError as error:
        _fail(error, USAGE_STATUS)
    except (WavetankError, OSError, MemoryError) as error:
        lacks_memory = isinstance(error, MemoryError) or getattr(error, "errno", 0) == errno.ENOMEM
        _fail(_NO_MEMORY if lacks_memory else error, FAILURE_STATUS)
    except Exception:
        # Python's own status, 1, would be taken for the program's.
        traceback.print_exc()
        _fail("internal error; the traceback above is worth reporting", FAILURE_STATUS)
    finally:
        gc.freeze()  # Or Python would search all modules for garbage on its way out.
