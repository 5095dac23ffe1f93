"""The command itself. gem5's options are many, so they are loaded only when it runs."""

from typing import Annotated

import typer

#: Typer passes every option on. If it knew -h, it would find that in -d/home.
CONTEXT_SETTINGS = {
    "allow_interspersed_args": False,
    "ignore_unknown_options": True,
    "help_option_names": ["--help"],
}


def gem5(
    context: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(metavar="SCRIPT.py", help="One of gem5's scripts, and its options."),
    ],
) -> None:
    """Run a gem5 GPU command line in timing mode.

    Write `wavetank gem5` in place of gem5.opt. Only the script's name counts, and it need not
    exist: apu_se.py, mi200.py, mi300.py, vega10_atomic.py or vega10_kvm.py. Each option sets a
    parameter, is named as ignored, or is refused; docs/gem5.md has the table.

    Before the script go gem5's own options, such as -d DIR (default: m5out) and -r, and
    wavetank's --set KEY=VALUE.

    \b
    Examples:
      wavetank gem5 configs/example/apu_se.py -n 3 -c square --num-compute-units=20
      wavetank gem5 -d results configs/example/gpufs/mi200.py --app ./square
    """
    from wavetank.cli.gem5.simulating import simulate
    from wavetank.driver.program import exit_as

    after_script = words[1:2] if words[0].endswith(".py") else []
    if {"-h", "--help"} & {words[0], *after_script}:
        print(context.get_help())
        return
    exit_as(simulate(words))
