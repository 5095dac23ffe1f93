import pytest

from tests.support import hip


@pytest.fixture(params=hip.TARGETS)
def target(request):
    """Each target that the test programs are compiled for."""
    return request.param
