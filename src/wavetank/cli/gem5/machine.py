"""The GPU that a gem5 command line describes: a preset, reshaped by the options and defaults."""

from collections.abc import Iterator
from pathlib import Path

from wavetank.binary.choice import choose_gpu, lack_of_code
from wavetank.cli.gem5 import values
from wavetank.cli.gem5.option import Sets, Shifts
from wavetank.cli.gem5.parsing import Arguments, CommandLine
from wavetank.config import GpuConfig, default_presets, load_gpu, parse_settings
from wavetank.config.kinds import Value
from wavetank.config.parameters import PARAMETERS
from wavetank.errors import UsageError
from wavetank.messages import say

_DEVICES = {"Vega10": "vega64", "MI100": "mi100", "MI200": "mi210", "MI300X": "mi300x"}

#: The options behind a value, the parameter's key, and the value.
_Setting = tuple[str, str, Value]


def gpu_for(line: CommandLine, program: Path) -> GpuConfig:
    preset = _preset(line, program)
    return choose_gpu(program, preset, settings_for(line, load_gpu(preset)))


def settings_for(line: CommandLine, preset: GpuConfig) -> dict[str, Value]:
    script = line.script
    settings: dict[str, Value] = {
        # gem5 models one die.
        "cu.per_die": 0,
        "memory.integrated": not line.full_system and "--dgpu" not in script.given,
    }
    for cause, key, value in (*_set(script), *_shifted(script, preset), *_memory(line)):
        try:
            settings[key] = PARAMETERS[key].kind.read(value)
        except ValueError as error:
            raise UsageError(f"with {cause}, {key} would be {value}: {error}") from None
    return settings | parse_settings(line.simulator.given.get("--set", []))


def _preset(line: CommandLine, program: Path) -> str:
    script = line.script
    if line.full_system:
        return str(script.read("--gpu-device", values.one_of(_DEVICES)))
    if "--gfx-version" in script.given:
        return str(script.read("--gfx-version", values.one_of(default_presets())))
    usual = "gfx900" if "--dgpu" in script.given else script["--gfx-version"]
    if not lack_of_code(program, usual):
        return usual
    target = choose_gpu(program, None).target
    say(f"{program} has no code for {usual}; taking --gfx-version={target}")
    return target


def _set(script: Arguments) -> Iterator[_Setting]:
    for name, option in script.options.items():
        if isinstance(option.treatment, Sets) and (option.default or name in script.given):
            value = script.read(name, option.treatment.read)
            yield from ((f"{name}={script[name]}", key, value) for key in option.treatment.keys)


def _shifted(script: Arguments, preset: GpuConfig) -> Iterator[_Setting]:
    stages: dict[str, list[str]] = {}
    for name in script.given:
        if isinstance(treatment := script.options[name].treatment, Shifts):
            stages.setdefault(treatment.key, []).append(name)
    for key, names in stages.items():
        shift = sum(script.read(it, values.whole) - int(script.options[it].default) for it in names)
        yield " and ".join(names), key, int(PARAMETERS[key].value_in(preset)) + shift


def _memory(line: CommandLine) -> Iterator[_Setting]:
    script, prefix = line.script, "--dgpu-" if line.full_system else "--"
    kind, directories = f"{prefix}mem-type", f"{prefix}num-dirs"
    channels = script.read(directories, values.whole)
    bits = channels * script.read(kind, values.channel_bits)
    yield directories, "memory.channels", channels
    yield f"{kind} and {directories}", "memory.bus_bits", bits
    yield kind, "memory.clock_mhz", script.read(kind, values.memory_megahertz)
    yield kind, "memory.transfers_per_clock", 2
