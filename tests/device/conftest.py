import pytest

from tests.support import device


@pytest.fixture
def host():
    with device.machine() as machine:
        yield device.Host(machine)
