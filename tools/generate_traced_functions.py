"""Brings the list of traced functions up to date with ROCm's headers.

    python -m tools.generate_traced_functions [PREFIX...]

A prefix is a folder with ROCm's `include` and libraries; the default is every stack at hand. The
list has each function that a stack's headers declare and its libraries export. No name is ever
dropped, so that it serves old and new versions alike.
"""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
LIST = REPOSITORY / "src" / "wavetank" / "driver" / "traced_functions.txt"
_HEADING = "# Made by `python -m tools.generate_traced_functions`."
_LIBRARIES = ("libamdhip64.so", "libhsa-runtime64.so")
_DECLARED = re.compile(r"\b(hip(?!rtc)[A-Z]\w+|hsa_[a-z]\w+)\s*\(")
#: A function's name in its symbol, which may be C++'s or have the version of its ABI at the end.
_SYMBOL = re.compile(r"_Z\d+(hip\w+?Kernel)P\w+|(\w+?)(?:R\d{4})?")


def prefixes_at_hand() -> list[Path]:
    return [Path("/usr"), *sorted(REPOSITORY.glob("build/rocm/*/root/usr"))]


def functions_in(prefix: Path) -> set[str]:
    headers = [*prefix.glob("include/hip/**/*.h"), *prefix.glob("include/hsa/*.h")]
    declared = {name for path in headers for name in _DECLARED.findall(path.read_text())}
    libraries = [path for name in _LIBRARIES for path in prefix.glob(f"lib/*-linux-gnu/{name}")]
    libraries += [path for name in _LIBRARIES for path in prefix.glob(f"lib/{name}")]
    if not libraries or not declared:
        raise SystemExit(f"{prefix} has no headers and libraries of HIP or HSA")
    return {symbol for symbol in _exports(libraries) if _name_in(symbol) in declared}


def listed() -> set[str]:
    return set(LIST.read_text().splitlines()[1:]) if LIST.exists() else set()


def _exports(libraries: Iterable[Path]) -> list[str]:
    command = ["nm", "--dynamic", "--defined-only", *libraries]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return re.findall(r" T (\w+)", text)


def _name_in(symbol: str) -> str:
    match = _SYMBOL.fullmatch(symbol)
    return match[1] or match[2] if match else symbol


def main() -> None:
    prefixes = [Path(word) for word in sys.argv[1:]] or prefixes_at_hand()
    names = listed().union(*map(functions_in, prefixes))
    LIST.write_text("\n".join([_HEADING, *sorted(names)]) + "\n")


if __name__ == "__main__":
    main()
