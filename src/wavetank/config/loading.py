"""From a preset's name or a GPU file, and the user's settings, to a checked `GpuConfig`."""

import codecs
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from wavetank.config.kinds import MiB, Policy, Value, format_size
from wavetank.config.parameters import PARAMETERS, PRESET_OF_TARGET, GpuConfig, build_gpu
from wavetank.config.spelling import nearest
from wavetank.errors import UsageError

_PRESETS = Path(__file__).with_name("presets")
_LARGEST_FILE = MiB
_LONGEST_QUOTE = 80


def preset_names() -> tuple[str, ...]:
    """The presets, oldest first."""
    return ("vega64", "raven", "radeon-vii", "mi100", "mi210", "mi250x", "mi300x", "mi300a")


def default_presets() -> dict[str, str]:
    """Each target, oldest first, and the preset that its name stands for."""
    return dict(PRESET_OF_TARGET)


def parse_settings(assignments: Iterable[str]) -> dict[str, Value]:
    """Check `KEY=VALUE` strings, as `--set` takes them. Of two for one key, the later holds."""
    settings: dict[str, Value] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UsageError(f"a setting is KEY=VALUE, such as cu.count=20, not {assignment!r}")
        settings |= _checked_settings({key.strip(): text})
    return settings


def load_gpu(
    gpu: str | os.PathLike[str], settings: Mapping[str, object] | None = None
) -> GpuConfig:
    """The GPU that a preset's name, a target or a TOML file describes, with `settings` applied."""
    config = build_gpu(_described_by(os.fspath(gpu)) | _checked_settings(settings or {}))
    _check_l2(config)
    return config


def _check_l2(gpu: GpuConfig) -> None:
    """The other caches' least sizes hold their longest lines."""
    line = max(gpu.l2.line_size, gpu.l1.line_size)
    if gpu.l2.size < (least := gpu.l2.banks * line):
        raise UsageError(
            f"l2.size cannot be {format_size(gpu.l2.size)}: its {gpu.l2.banks} banks need a line "
            f"of {format_size(line)} each, so it must be at least {format_size(least)}"
        )


def _described_by(gpu: str) -> dict[str, Value]:
    preset = PRESET_OF_TARGET.get(gpu.lower(), gpu.lower())
    if preset in preset_names():
        return _preset(preset)
    if preset.endswith(".toml") or os.sep in gpu or os.path.isfile(gpu):
        return _user_file(Path(gpu))
    suggestion = nearest(gpu, [*preset_names(), *PRESET_OF_TARGET])
    raise UsageError(
        f"unknown GPU {gpu!r}; did you mean {suggestion}? The presets are "
        f"{', '.join(preset_names())}, and the targets {', '.join(PRESET_OF_TARGET)}"
    )


def _preset(name: str) -> dict[str, Value]:
    return (
        {"name": name}
        | _read_file(_PRESETS / "common.toml")
        | _read_file(_PRESETS / f"{name}.toml")
    )


def _user_file(path: Path) -> dict[str, Value]:
    """A user's file need only give its target: the rest defaults to that target's preset."""
    values = _read_file(path)
    if "target" not in values:
        raise UsageError(f'{path}: no target; start the file with a line such as target = "gfx90a"')
    return _preset(PRESET_OF_TARGET[str(values["target"])]) | {"name": "custom"} | values


def _read_file(path: Path) -> dict[str, Value]:
    try:
        return _checked(_parsed(_read_text(path)), str(path.parent))
    except OSError as error:
        raise UsageError(f"cannot read the GPU file {path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path}: not UTF-8 text, which a TOML file must be") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _read_text(path: Path) -> str:
    """Windows' editors and PowerShell's `>` add a byte order mark, which names the encoding."""
    with path.open("rb") as file:
        content = file.read(_LARGEST_FILE + 1)
    if len(content) > _LARGEST_FILE:
        raise UsageError("too large to be a GPU file")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig")


def _parsed(text: str) -> dict[str, object]:
    """An error quotes its line, which shows an invisible character or a size without quotes."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+), column", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else None
        quoted = f": {line[:_LONGEST_QUOTE]!r}" if line else ""
        raise UsageError(f"not valid TOML: {error}{quoted}") from None


def _checked_settings(settings: Mapping[str, object]) -> dict[str, Value]:
    values = _checked(settings)
    if "target" in values:
        raise UsageError(f"the target is not a setting: choose the GPU {values['target']} instead")
    return values


def _checked(tables: Mapping[str, object], folder: str = os.curdir) -> dict[str, Value]:
    """A policy's file is looked for from `folder`."""
    values: dict[str, Value] = {}
    for key, given in _flattened(tables):
        if key not in PARAMETERS:
            raise UsageError(f"unknown parameter {key!r}; did you mean {_nearest_key(key)}?")
        if key in values:
            raise UsageError(f"{key} is given twice")
        kind = PARAMETERS[key].kind
        if isinstance(kind, Policy):
            kind = replace(kind, folder=folder)
        try:
            values[key] = kind.read(given)
        except ValueError as error:
            raise UsageError(f"{key} cannot be {given!r}: {error}") from None
    return values


def _flattened(tables: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, given in tables.items():
        if isinstance(given, Mapping):
            yield from _flattened(given, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", given


def _nearest_key(key: str) -> str:
    """Prefer a key of the same group: `l2.sz` is not a misspelling of `l1.size`."""
    group = key.lower().partition(".")[0]
    return nearest(
        key, [known for known in PARAMETERS if known.startswith(f"{group}.")] or PARAMETERS
    )
