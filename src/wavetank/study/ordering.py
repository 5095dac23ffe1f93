"""Finds the kernels whose results depend on the order in which their work-groups run."""

import contextlib
import re

import numpy as np

from wavetank.device.kernels import Kernel
from wavetank.device.loaded_symbols import function_size
from wavetank.engine.address_space import BadAddress
from wavetank.engine.launch import Launch
from wavetank.isa.decoder import IllegalInstruction, decode

#: A dword's top six bits in the FLAT and MUBUF encodings, and the bit that their atomics have.
_PREFIXES, _PREFIX_SHIFT, _ATOMIC = (0b110111, 0b111000), 26, 1 << 24
_COMMUTING = re.compile(r"_atomic_(add|sub|[su]min|[su]max|and|or|xor)(_x2)?$")


def depends_on_order(kernel: Kernel, launch: Launch) -> bool:
    """Whether it has an atomic that rounds, swaps or returns a value. Callees are not searched."""
    try:
        size = function_size(launch.space, kernel.address, kernel.entry) if kernel.symbol else 0
        code = launch.space.read(kernel.entry, size // 4 * 4) if size else b""
    except BadAddress:
        return False
    words = np.frombuffer(code, np.uint32)
    candidates = np.isin(words >> _PREFIX_SHIFT, _PREFIXES) & (words & _ATOMIC != 0)
    for index in np.flatnonzero(candidates).tolist():
        with contextlib.suppress(IllegalInstruction):
            found = decode(launch.target, code, 4 * index)
            if "_atomic_" in found.name and (
                found.fields["glc"] or not _COMMUTING.search(found.name)
            ):
                return True
    return False
