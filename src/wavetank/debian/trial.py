"""Shows that an unpacked ROCm works, from its compiler to the simulated GPU."""

import sys
import tempfile
from pathlib import Path

from wavetank.debian.archive import run

_SOURCE = Path(__file__).with_name("trial.hip")


def try_out(folder: Path) -> str:
    """Build and run a program that checks its own result, and return what it says."""
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "trial")
        run(folder / "bin/hipcc", "--offload-arch=gfx90a", _SOURCE, "-o", program)
        return run(sys.executable, "-P", "-m", "wavetank", "run", "--", program).strip()
