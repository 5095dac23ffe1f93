import pytest

from tests.support import device
from tests.support.assembly import Kernel, assemble


@pytest.fixture
def host():
    with device.machine() as machine:
        yield device.Host(machine, process_id=4321)


@pytest.fixture(scope="session")
def binary():
    return assemble(
        "gfx90a",
        Kernel("_Z5countPji", device.COUNT, "p"),
        Kernel("await", device.AWAIT, "p"),
        Kernel("__amd_rocclr_copyBuffer", ""),
        Kernel("placeholder", ""),
    )
