"""The shared libraries that a program starts with, as its own dynamic loader finds them."""

import os
import re
import subprocess
from pathlib import Path

from wavetank.binary.elf import ElfFile, SegmentType
from wavetank.binary.errors import BadBinary
from wavetank.binary.reading import map_file

#: `NAME => PATH (ADDRESS)`, `NAME => not found`, or `PATH (ADDRESS)` if it is needed by its path.
_TRACE_LINE = re.compile(r"\t(?:(.+?) => )?(?:not found|(.*/.*) \(0x[0-9a-f]+\))")


def linked_libraries(program: Path) -> dict[str, Path | None]:
    """Each library's name and its file, or None if it is missing. A script has no libraries."""
    loader = _loader_of(program)
    if loader is None:
        return {}
    try:
        # This is what ldd does. The loader lists the libraries and runs none of the program.
        trace = subprocess.run(
            [loader, program.resolve()],
            env=os.environ | {"LD_TRACE_LOADED_OBJECTS": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        ).stdout
    except OSError:
        return {}
    lines = filter(None, map(_TRACE_LINE.fullmatch, os.fsdecode(trace).splitlines()))
    return {line[1] or Path(line[2]).name: Path(line[2]) if line[2] else None for line in lines}


def _loader_of(program: Path) -> Path | None:
    """Only glibc's loader: another might ignore the request for a list, and run the program."""
    try:
        file = ElfFile(map_file(program))
        names = [bytes(file.segment_data(it)) for it in file.segments(SegmentType.INTERPRETER)]
    except BadBinary:
        return None
    loaders = (Path(os.fsdecode(name.partition(b"\0")[0])) for name in names)
    return next((loader for loader in loaders if loader.name.startswith("ld-linux")), None)
