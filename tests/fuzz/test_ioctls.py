"""Random ioctls are answered, with an error number if need be."""

import ctypes
import errno
import os
import struct

from tests.support import ioctls
from tests.support.fuzzing import number, outcomes
from wavetank.driver import kfd_abi as kfd
from wavetank.driver.files import KFD_DEVICE
from wavetank.driver.ioctls.table import drm_ioctl, kfd_ioctl

ARGUMENTS = {
    key: (argument, file)
    for table, file in ((kfd_ioctl, KFD_DEVICE), (drm_ioctl, os.makedev(226, 128)))
    for key, (argument, _) in table._entries.items()
}
ADDRESS, RECORDS, PAGE = 0x20000, 0x1000, 4096
ALLOCATE, MAP = 0x16, 0x18


def filled(generator, structure, known):
    """Each field gets a number of its own, and some get one that their name suggests."""
    argument = structure()
    for name, kind, *_ in getattr(structure, "_fields_", ()):
        if isinstance(getattr(argument, name), int):
            apt = [value for word, value in known.items() if word in name]
            is_apt = apt and generator.random() < 0.8
            value = number(generator, 8 * ctypes.sizeof(kind), list(known.values()))
            setattr(argument, name, apt[0] if is_apt else value)
    return bytes(argument)


def test_sequences_of_ioctls():
    def attempt(generator):
        with ioctls.driver() as driver:
            flags = kfd.MemoryFlag.WRITABLE | kfd.MemoryFlag.VRAM
            memory = kfd.AllocMemoryOfGpu(ADDRESS, 4 * PAGE, 0, 0, driver.gpu_id, flags)
            driver.session.host.write(RECORDS, struct.pack("<I", driver.gpu_id) * 4)
            assert driver.kfd(ALLOCATE, memory) == 0
            assert driver.kfd(MAP, kfd.MapMemoryToGpu(memory.handle, RECORDS, 1)) == 0
            known = {"gpu_id": driver.gpu_id, "handle": memory.handle, "_id": 1, "ptr": RECORDS}
            known |= {"addr": ADDRESS, "pointer": RECORDS, "size": PAGE, "flags": flags}
            for _ in range(40):
                command = generator.choice(list(ARGUMENTS))
                structure, file = ARGUMENTS[command]
                argument = filled(generator, structure, known)
                argument += b"".join(
                    struct.pack(
                        "<II", generator.randrange(9), number(generator, 32, [driver.gpu_id])
                    )
                    for _ in range(generator.randrange(3))
                )
                cut = generator.choices([None, generator.randrange(len(argument) + 1)], [9, 1])[0]
                for error, _ in driver.send(command, argument[:cut], file):
                    assert not error or error in errno.errorcode
                    answers.add(error)

    answers = set()
    outcomes(30, attempt)
    assert {0, errno.EINVAL, errno.EFAULT} <= answers
