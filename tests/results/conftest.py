import pytest

from tests.support import device, hip, traced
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


@pytest.fixture(scope="session", params=["functional", "timing"])
def everything(request, tmp_path_factory):
    """The results of the case `everything`, in a folder that is named for the mode."""
    folder = tmp_path_factory.mktemp("traced") / request.param
    waves = ["--trace-waves"] * (request.param == "timing")
    options = ["--mode", request.param, *traced.ALL, *waves, "-d", folder]
    assert hip.run(traced.program(), "everything", options=options).stdout == "28\n"
    return folder
