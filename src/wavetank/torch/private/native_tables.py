"""Fills two entries of PyTorch's C++ tables, which a device written in Python has no call for."""

import ctypes
from ctypes import c_void_p

import torch

_GUARDS = "_ZN3c104impl26device_guard_impl_registryE"
_GET_HOOKS = "_ZN2at6detail19getPrivateUse1HooksEv"
_GET_CPU_ALLOCATOR = "_ZN3c1015GetCPUAllocatorEv"


class _HooksTable(ctypes.Structure):
    """The virtual table of `at::PrivateUse1HooksInterface`. An object points to `earlier`."""

    _fields_ = (
        ("type_information", c_void_p * 2),
        ("earlier", c_void_p * 12),
        ("get_pinned_memory_allocator", c_void_p),
        ("later", c_void_p * 4),
    )


def register() -> None:
    library = ctypes.CDLL(torch._C.__file__)
    _lend_guard_to_cuda(library)
    _serve_pinned_memory(library)


def _lend_guard_to_cuda(library: ctypes.CDLL) -> None:
    """C++ asks a device type's guard for its current device, and now gets ours for CUDA."""
    kinds = torch._C._autograd.DeviceType
    ours, cuda = int(kinds.PrivateUse1), int(kinds.CUDA)
    guards = (c_void_p * (ours + 1)).in_dll(library, _GUARDS)
    guards[cuda] = guards[ours]


def _serve_pinned_memory(library: ctypes.CDLL) -> None:
    """Ordinary memory will do, since every copy goes through a pinned buffer."""
    get_hooks = library[_GET_HOOKS]
    get_hooks.restype = c_void_p
    pointer = c_void_p.from_address(get_hooks())
    # The table is read-only, and its copy must outlive the interpreter.
    allocate = library.malloc
    allocate.restype = c_void_p
    size, start = ctypes.sizeof(_HooksTable), _HooksTable.earlier.offset
    copy = allocate(size)
    ctypes.memmove(copy, (pointer.value or 0) - start, size)
    allocator = ctypes.cast(library[_GET_CPU_ALLOCATOR], c_void_p)
    _HooksTable.from_address(copy).get_pinned_memory_allocator = allocator
    pointer.value = copy + start
