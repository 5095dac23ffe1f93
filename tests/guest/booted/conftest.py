import pytest

from tests.support import guests


def pytest_collection_modifyitems(items):
    for item in items:
        if "booted" in item.path.parts:
            item.add_marker(pytest.mark.timeout(1800))


@pytest.fixture(scope="session")
def work():
    return guests.work_program()
