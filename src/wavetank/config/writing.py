"""A GPU as a TOML file that explains itself and that `load_gpu` reads back."""

from itertools import groupby

from wavetank.config.parameters import PARAMETERS, GpuConfig, Parameter

_COMMENT_COLUMN = 24


def to_toml(gpu: GpuConfig) -> str:
    """Every parameter of `gpu`, each with its description."""
    tables = []
    for group, members in groupby(PARAMETERS.values(), lambda it: it.key.rpartition(".")[0]):
        heading = f"[{group}]\n" if group else ""
        tables.append(heading + "".join(_line(member, gpu) for member in members))
    return "\n".join(tables)


def _line(parameter: Parameter, gpu: GpuConfig) -> str:
    name = parameter.key.rpartition(".")[2]
    assignment = f"{name} = {parameter.kind.write(parameter.value_in(gpu))}"
    unit = f" ({parameter.kind.unit})" if parameter.kind.unit else ""
    return f"{assignment:{_COMMENT_COLUMN}} # {parameter.description}{unit}\n"
