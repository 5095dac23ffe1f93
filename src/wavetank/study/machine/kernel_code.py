"""What a kernel's own code tells, without the functions that it calls."""

import contextlib
import re
from weakref import WeakKeyDictionary

import numpy as np

from wavetank.device.kernels import Kernel
from wavetank.device.loaded_symbols import function_size
from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.engine.launch import Launch
from wavetank.isa.decoder import IllegalInstruction, decode

#: A dword's top six bits in the FLAT and MUBUF encodings, and the bit that their atomics have.
_PREFIXES, _PREFIX_SHIFT, _ATOMIC = (0b110111, 0b111000), 26, 1 << 24
_COMMUTING = re.compile(r"_atomic_(add|sub|[su]min|[su]max|and|or|xor)(_x2)?$")
#: ROCr's own kernels are in no code object, and are shorter than this.
BARE_CODE_SIZE = 4096
_SIZES: WeakKeyDictionary[Kernel, int] = WeakKeyDictionary()


def code_size(kernel: Kernel, space: AddressSpace) -> int:
    """0 if it is not known."""
    if kernel.symbol and kernel not in _SIZES:
        with contextlib.suppress(BadAddress):
            _SIZES[kernel] = function_size(space, kernel.address, kernel.entry)
    return _SIZES.get(kernel, 0)


def depends_on_order(kernel: Kernel, launch: Launch) -> bool:
    """Whether the order of its work-groups can show, in an atomic that rounds, swaps or returns."""
    try:
        size = code_size(kernel, launch.space)
        code = launch.space.read(kernel.entry, size // 4 * 4) if size else b""
    except BadAddress:
        return False
    words = np.frombuffer(code, np.uint32)
    candidates = np.isin(words >> _PREFIX_SHIFT, _PREFIXES) & (words & _ATOMIC != 0)
    for index in np.flatnonzero(candidates).tolist():
        with contextlib.suppress(IllegalInstruction):
            found = decode(launch.target, code, 4 * index)
            is_atomic, commutes = "_atomic_" in found.name, _COMMUTING.search(found.name)
            if is_atomic and (found.fields["glc"] or not commutes):
                return True
    return False
