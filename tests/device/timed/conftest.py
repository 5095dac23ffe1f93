from contextlib import ExitStack

import pytest

from tests.support.device import Host
from wavetank.config import load_gpu
from wavetank.device.timed.machine import TimedMachine


@pytest.fixture
def timed_host():
    """Makes a host of small GPUs in timing mode, with these settings."""
    with ExitStack() as machines:

        def make(settings, gpus=1):
            config = load_gpu("mi210", {"cu.count": 4, **settings})
            return Host(machines.enter_context(TimedMachine([config] * gpus)))

        yield make
