#!/usr/bin/env python3
"""Unpack a ROCm for the tests into build/rocm: `wavetank setup-rocm`, without its trial."""

import argparse
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
PARENT = REPOSITORY / "build" / "rocm"
sys.path.insert(0, str(REPOSITORY / "src"))

from wavetank.debian.archive import SetupError  # noqa: E402
from wavetank.debian.rocm import STACKS, set_up  # noqa: E402


def say(message: str) -> None:
    print(message, file=sys.stderr)


def main() -> None:
    """Set up the stack that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", choices=STACKS)
    name = parser.parse_args().stack
    try:
        set_up(STACKS[name], (PARENT / name).resolve(), None, say)
    except (SetupError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
