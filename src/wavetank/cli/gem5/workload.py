"""The program of a gem5 command line, with its arguments, environment and streams."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from wavetank.cli.gem5.parsing import Arguments
from wavetank.cli.gem5.scripts import CONSOLE
from wavetank.driver.program import find_program
from wavetank.errors import UsageError, WavetankError

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=([^\0]*)", re.ASCII)
#: wavetank reaches into the program through these, so a file's values are added to its own.
_LISTS = {"LD_PRELOAD": ":", "HSA_TOOLS_LIB": " "}
#: What gem5 takes for a stream that is left as it is.
_UNCHANGED = {
    "--input": ("cin", "stdin"),
    "--output": ("cout", "stdout"),
    "--errout": ("cerr", "stderr"),
}


class Workload(NamedTuple):
    program: Path
    arguments: list[str]
    environment: Mapping[str, str]
    input: Path | None
    #: The file in the results folder for each descriptor that is redirected.
    outputs: Mapping[int, str]

    def command(self, folder: Path) -> list[str]:
        """A shell sets up the streams and the environment, if need be, and becomes the program."""
        command = [str(self.program.absolute()), *self.arguments]
        exports = [_export(name, value) for name, value in self.environment.items()]
        streams = [f"<{shlex.quote(str(self.input))}"] if self.input else []
        streams += (f"{it}>>{shlex.quote(str(folder / name))}" for it, name in self.outputs.items())
        if not exports and not streams:
            return command
        return ["/bin/sh", "-c", " ".join([*exports, 'exec "$@"', *streams]), "sh", *command]


def syscall_workload(script: Arguments) -> Workload:
    if not (name := script["--cmd"]):
        raise UsageError("no program: name one with -c")
    path = Path(script["--benchmark-root"], name)
    program = find_program(os.path.join(os.curdir, path / name if path.is_dir() else path))
    files = {it: script[it] for it in _UNCHANGED if script[it] not in ("", *_UNCHANGED[it])}
    source = Path(files["--input"]) if "--input" in files else None
    if source and (source.is_dir() or not os.access(source, os.R_OK)):
        raise WavetankError(f"--input: cannot read {source}")
    outputs = {
        number: files[it] for number, it in ((1, "--output"), (2, "--errout")) if it in files
    }
    environment = _environment(Path(script["--env"])) if script["--env"] else {}
    return Workload(program, script["--options"].split(), environment, source, outputs)


def full_system_workload(script: Arguments, scratch: Path) -> Workload:
    """gem5 copies the file into its guest and makes it executable there, so it need not be here."""
    if not (name := script["--app"]):
        raise UsageError("no program: name one with --app")
    if os.path.isfile(name) and not os.access(name, os.X_OK):
        name = shutil.copyfile(name, str(scratch / Path(name).name))
        os.chmod(name, 0o700)
    program = find_program(os.path.join(os.curdir, name))
    return Workload(program, script.read("--opts", shlex.split), {}, None, {1: CONSOLE, 2: CONSOLE})


def _environment(path: Path) -> dict[str, str]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise WavetankError(f"--env: cannot read {path}: {error.strerror}") from None
    environment = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if match := _ASSIGNMENT.fullmatch(line):
            environment[match[1]] = match[2]
        elif line and not line.startswith("#"):
            raise UsageError(f"{path}, line {number}: {line[:80]!r} is not NAME=VALUE")
    return environment


def _export(name: str, value: str) -> str:
    ours = f'"{_LISTS[name]}${name}"' if name in _LISTS else ""
    return f"export {name}={shlex.quote(value)}{ours};"
