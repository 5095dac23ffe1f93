"""From a preset's name or a GPU file, and the user's settings, to a checked `GpuConfig`."""

import os
import re
import reprlib
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from wavetank.config.kinds import KiB, Policy, Value, format_size
from wavetank.config.parameters import PARAMETERS, PRESET_OF_TARGET, GpuConfig, build_gpu
from wavetank.config.spelling import nearest
from wavetank.config.text_files import read_text
from wavetank.errors import UsageError

_PRESETS = Path(__file__).with_name("presets")
_LARGEST_FILE, _DEEPEST_KEY = 256 * KiB, 100
_LONGEST_QUOTE = 80
#: An assignment of something with letters in it, and no quotes.
_BARE = re.compile(r"[\w. \t]+=[ \t]*[0-9. ]*[A-Za-z%]")
#: What a product's name has beyond its preset's.
_ORNAMENTS = re.compile(r"amd|instinct|radeon(?!\W?vii)|rx|[ _-]")


@cache
def preset_names() -> tuple[str, ...]:
    """The presets by their targets, oldest first. A target's own preset leads its fellows."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in _PRESETS.glob("*.toml")}
    return tuple(
        name
        for target, own in PRESET_OF_TARGET.items()
        for name in (own, *sorted(texts.keys() - {own}))
        if f'target = "{target}"' in texts[name]
    )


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
    for preset in preset_names():
        if _ORNAMENTS.sub("", gpu.lower()) == preset.replace("-", ""):
            return _preset(preset)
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
    text = read_text(path, "the GPU file", _LARGEST_FILE)
    try:
        return _checked(_parsed(text), str(path.parent))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _parsed(text: str) -> dict[str, object]:
    """An error quotes its line, which shows an invisible character or a size without quotes."""
    lines = text.split("\n")
    # The parser's time grows with the square of a key's parts.
    if any(line.replace("..", "").count(".") > _DEEPEST_KEY for line in lines):
        raise UsageError(f"nested too deeply: a line has more than {_DEEPEST_KEY} dots")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UsageError("nested too deeply: no parameter takes a list") from None
    except ValueError as error:
        place = re.search(r"at line (\d+), column", str(error))
        line = lines[int(place[1]) - 1] if place else ""
        quoted = f": {line[:_LONGEST_QUOTE]!r}" if line else ""
        advice = "; words, and numbers with a unit, go in quotes" if _BARE.match(line) else ""
        raise UsageError(f"not valid TOML: {error}{quoted}{advice}") from None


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
            raise UsageError(f"unknown parameter {_quoted(key)}; did you mean {_nearest_key(key)}?")
        if key in values:
            raise UsageError(f"{key} is given twice")
        kind = PARAMETERS[key].kind
        if isinstance(kind, Policy):
            kind = replace(kind, folder=folder)
        try:
            values[key] = kind.read(given)
        except ValueError as error:
            raise UsageError(f"{key} cannot be {_quoted(given)}: {error}") from None
    return values


def _quoted(given: object) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = _LONGEST_QUOTE
    try:
        return shortener.repr(given)
    except ValueError:  # Python refuses to print a number of thousands of digits.
        return "so large"


def _flattened(tables: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, given in tables.items():
        if isinstance(given, Mapping) and not prefix:
            yield from _flattened(given, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", given


def _nearest_key(key: str) -> str:
    """Prefer a key of the same group: `l2.sz` is not a misspelling of `l1.size`."""
    group = key.lower().partition(".")[0]
    return nearest(
        key, [known for known in PARAMETERS if known.startswith(f"{group}.")] or PARAMETERS
    )
