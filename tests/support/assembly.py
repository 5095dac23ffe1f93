"""Builds kernels from assembly text with LLVM and runs them through `wavetank.Gpu`."""

import json
import re
import subprocess
import tempfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import wavetank

TARGET_NAMES = ("gfx900", "gfx902", "gfx906", "gfx908", "gfx90a", "gfx942")

#: The mnemonics of every kernel launched since the set was last cleared.
launched_opcodes = set()
#: For each that ended and had one thread, its count of instructions and a checksum of its arrays.
launch_results = []

_MNEMONIC = re.compile(r"^\s*(?:\w+:\s*)?([a-z]\w*?)(?:_e32|_e64|_sdwa|_dpp)?(?=\s|$)", re.M)
_ARGUMENT_SIZES = {"p": 8, "q": 8, "i": 4}


@dataclass(frozen=True)
class Kernel:
    """Assembly text, which ends in an implied `s_endpgm`, and what goes around it.

    `arguments` has a letter for each argument: p a pointer, i a 32-bit and q a 64-bit value.
    `options` are `.amdhsa_*` directives without that prefix; None drops a default one. With the
    defaults s[0:1] points to the arguments, s2 is the work-group's x id and v0 the work-item id.
    Labels are shared by all kernels of a module, so number them (`1:`, `s_branch 1b`).
    """

    name: str
    body: str
    arguments: str = ""
    options: Mapping[str, int | None] = field(default_factory=dict)
    metadata: Mapping[str, object] = field(default_factory=dict)


class Module:
    """Kernels that are assembled together and loaded on a GPU of their own."""

    def __init__(self, target, *kernels, threads=1, settings=None):
        self._kernels = {kernel.name: kernel for kernel in kernels}
        self._repeats = threads == 1
        self.gpu = wavetank.Gpu(target, threads=threads, settings=settings or {})
        self._loaded = self.gpu.load(assemble(target, *kernels))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.gpu.__exit__(*exception)

    def launch(self, name, *arguments, groups=1, group_size=64, lds=0):
        """Runs one kernel to its end. NumPy arrays among the arguments are used in place."""
        launched_opcodes.update(_MNEMONIC.findall(self._kernels[name].body))
        counts = self.gpu.launch(self._loaded[name], groups, group_size, *arguments, lds=lds)
        if self._repeats:
            arrays = b"".join(a.tobytes() for a in arguments if isinstance(a, np.ndarray))
            launch_results.append(f"{name} {counts.wave_instructions} {zlib.crc32(arrays):08x}")
        return counts


def run(target, body, *arguments, groups=1, group_size=64, lds=0, threads=1, **options):
    """Assembles and runs one kernel. NumPy scalars are passed by value, the rest as pointers."""
    kernel = Kernel("kernel", body, "".join(map(_argument_letter, arguments)), options)
    with Module(target, kernel, threads=threads) as module:
        return module.launch("kernel", *arguments, groups=groups, group_size=group_size, lds=lds)


def assemble(target, *kernels):
    """Returns a linked code object that holds the kernels."""
    metadata = {
        "amdhsa.version": [1, 2],
        "amdhsa.target": f"amdgcn-amd-amdhsa--{target}",
        "amdhsa.kernels": [_metadata(kernel) for kernel in kernels],
    }
    source = "".join(_source(target, kernel) for kernel in kernels)
    source += f".amdgpu_metadata\n---\n{json.dumps(metadata)}\n...\n.end_amdgpu_metadata\n"
    with tempfile.TemporaryDirectory() as folder:
        relocatable, linked = Path(folder, "module.o"), Path(folder, "module.hsaco")
        assembler = ["llvm-mc-19", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=obj"]
        _call([*assembler, "-o", relocatable], source)
        _call(["ld.lld-19", "-shared", "--threads=1", relocatable, "-o", linked])
        return linked.read_bytes()


def _call(command, text=""):
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{command[0]} failed:\n{result.stderr[:4000]}"


def _argument_letter(argument):
    is_scalar = getattr(argument, "shape", None) == ()
    return {4: "i", 8: "q"}[argument.itemsize] if is_scalar else "p"


def _default_options(target):
    """Every register that a work-group of 256 may have, and denormals kept."""
    options = {
        "user_sgpr_kernarg_segment_ptr": 1,
        "next_free_vgpr": 256,
        "next_free_sgpr": 102,
        "float_denorm_mode_32": 3,
    }
    if target in ("gfx90a", "gfx942"):
        options |= {"next_free_vgpr": 512, "accum_offset": 256}
    return options


def _source(target, kernel):
    options = _default_options(target) | {"kernarg_size": _layout(kernel)[1]} | dict(kernel.options)
    directives = "".join(
        f".amdhsa_{name} {value}\n" for name, value in options.items() if value is not None
    )
    return (
        f".text\n.protected {kernel.name}\n.globl {kernel.name}\n.p2align 8\n"
        f".type {kernel.name},@function\n{kernel.name}:\n{kernel.body}\ns_endpgm\n"
        f".size {kernel.name}, .-{kernel.name}\n"
        f".rodata\n.p2align 6\n.amdhsa_kernel {kernel.name}\n{directives}.end_amdhsa_kernel\n"
    )


def _layout(kernel):
    """Returns the metadata of the arguments, and their size together."""
    entries, offset = [], 0
    for letter in kernel.arguments:
        size = _ARGUMENT_SIZES[letter]
        offset += -offset % size
        entry = {".offset": offset, ".size": size, ".value_kind": "by_value"}
        if letter == "p":
            entry |= {".value_kind": "global_buffer", ".address_space": "global"}
        entries.append(entry)
        offset += size
    return entries, offset


def _metadata(kernel):
    arguments, size = _layout(kernel)
    return {
        ".name": kernel.name,
        ".symbol": f"{kernel.name}.kd",
        ".args": arguments,
        ".kernarg_segment_size": size,
        ".kernarg_segment_align": 8,
        ".group_segment_fixed_size": kernel.options.get("group_segment_fixed_size", 0),
        ".private_segment_fixed_size": kernel.options.get("private_segment_fixed_size", 0),
        ".max_flat_workgroup_size": 1024,
        ".wavefront_size": 64,
        ".sgpr_count": kernel.options.get("next_free_sgpr", 102),
        ".vgpr_count": kernel.options.get("next_free_vgpr", 256),
        **kernel.metadata,
    }
