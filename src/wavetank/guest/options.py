"""The user's choices of a guest."""

import os
from dataclasses import dataclass
from pathlib import Path

_KVM, _PROCESSORS = Path("/dev/kvm"), Path("/proc/cpuinfo")
_VIRTUALISATION = frozenset(("vmx", "svm"))


@dataclass(frozen=True)
class GuestOptions:
    #: None for Debian's.
    kernel: Path | None = None
    #: A folder of modules that take the place of the kernel's own.
    modules: Path | None = None
    #: More words for the kernel's command line, modules' parameters among them.
    kernel_arguments: str = ""
    cpus: int = 1
    memory_gib: int = 8
    #: Otherwise KVM is used, if the user may.
    emulates: bool = False
    #: For how long a guest that has yet to start the program may show no sign of life.
    boot_seconds: int = 120


def may_use_kvm(options: GuestOptions) -> bool:
    """Rights alone do not tell. A container may have the device's file and no device, and a
    virtual machine a KVM that does without the processor's help, for special guests only."""
    if options.emulates:
        return False
    try:
        if not _VIRTUALISATION.intersection(_PROCESSORS.read_text().split()):
            return False
        os.close(os.open(_KVM, os.O_RDWR))
    except OSError:
        return False
    return True
