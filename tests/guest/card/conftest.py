import pytest

from tests.support import card


@pytest.fixture
def driver():
    with card.machine() as machine:
        driver = card.Driver(machine)
        driver.start()
        yield driver
        driver.card.close()
