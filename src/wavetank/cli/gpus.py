"""`wavetank gpus`: the presets, or one GPU as a file to edit."""

from typing import Annotated

import typer

from wavetank.cli.text.table import format_table
from wavetank.config import default_presets, load_gpu, preset_names, to_toml
from wavetank.config.kinds import format_size


def gpus(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="A preset, a target such as gfx90a, or a TOML file."),
    ] = None,
) -> None:
    """List the GPU presets, or print one as an editable TOML file.

    The file shows every key that `run --set` takes.

    \b
    Example:
      wavetank gpus mi210 > mine.toml
      wavetank run --gpu mine.toml -- ./program
    """
    if name is not None:
        # TOML is UTF-8 in any locale.
        typer.echo(to_toml(load_gpu(name)).encode(), nl=False)
        return
    headings = ("name", "target", "CUs", "MHz", "L2 per die", "memory", "notes")
    print(format_table(headings, map(_row, preset_names()), left=("name", "target", "notes")))


def _row(name: str) -> tuple[object, ...]:
    gpu = load_gpu(name)
    notes = {
        "APU": gpu.memory.integrated,
        f"{gpu.dies} dies": gpu.dies > 1,
        f"--gpu {gpu.target}": default_presets()[gpu.target] == name,
    }
    sizes = format_size(gpu.l2.size), format_size(gpu.memory.capacity)
    remarks = ", ".join(note for note, applies in notes.items() if applies)
    return name, gpu.target, gpu.cu.count, gpu.cu.clock_mhz, *sizes, remarks
