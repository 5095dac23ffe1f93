"""Builds and runs programs on the ROCm stacks that scripts/rocm_stack.py unpacks."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.support import hip

SCRIPT = hip.REPOSITORY / "scripts" / "rocm_stack.py"


@dataclass(frozen=True)
class Stack:
    name: str

    @property
    def folder(self) -> Path:
        return (hip.REPOSITORY / "build" / "rocm" / self.name).resolve()

    @property
    def is_unpacked(self) -> bool:
        return (self.folder / "bin" / "hipcc").exists()

    def command(self, name: str) -> Path:
        path = self.folder / "bin" / name
        assert path.exists(), f"{path} is missing: run `{SCRIPT} {self.name}`"
        return path

    def compile(self, source: Path, targets: Sequence[str], *flags: str) -> Path:
        offload = [f"--offload-arch={target}" for target in targets]
        return hip.build(str(self.command("hipcc")), "-std=c++17", *offload, source, *flags)

    def run(self, *program: hip.Argument, **keywords) -> subprocess.CompletedProcess[str]:
        return hip.run(self.command("with-rocm"), *program, **keywords)


@dataclass(frozen=True)
class ArrayFolder:
    """Raw arrays that a test and its program exchange; tests/support/arrays.h is the other end."""

    path: Path

    def write(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            array.tofile(self.path / name)

    def read(self, name: str, dtype, shape=-1) -> np.ndarray:
        return np.fromfile(self.path / name, dtype).reshape(shape)
