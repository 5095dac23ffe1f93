"""LLVM 19's AMDGPU disassembler, the one behind llvm-mc, called in-process through its C API."""

import ctypes
import functools
from typing import NamedTuple

from wavetank.isa.targets import Target

_LIBRARY = "libLLVM.so.19.1"
_TRIPLE = b"amdgcn-amd-amdhsa"
_TEXT_CAPACITY = 1024


class Disassembly(NamedTuple):
    """What LLVM makes of one instruction."""

    text: str
    size: int

    @property
    def complaints(self) -> int:
        """How many comments LLVM adds on operands that are invalid or misaligned."""
        return self.text.count("/*") + self.text.count(";")


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(_LIBRARY)
    library.LLVMInitializeAMDGPUTargetInfo()
    library.LLVMInitializeAMDGPUTargetMC()
    library.LLVMInitializeAMDGPUDisassembler()
    pointer, string, size = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t
    library.LLVMCreateDisasmCPU.restype = pointer
    library.LLVMDisasmInstruction.restype = size
    library.LLVMDisasmInstruction.argtypes = [pointer, string, size, size, string, size]
    return library


@functools.cache
def _context(processor: str) -> int:
    context: int = _library().LLVMCreateDisasmCPU(_TRIPLE, processor.encode(), None, 0, None, None)
    return context


def llvm_disassemble(target: Target, code: bytes) -> Disassembly | None:
    """The instruction at the start of `code`, or None if LLVM sees none.

    LLVM's behaviour is undefined for the reserved values of SDWA's selectors.
    """
    text = ctypes.create_string_buffer(_TEXT_CAPACITY)
    context = _context(target.name)
    size = _library().LLVMDisasmInstruction(context, code, len(code), 0, text, _TEXT_CAPACITY)
    return Disassembly(text.value.decode().strip(), size) if size else None
