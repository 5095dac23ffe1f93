import pytest

from tests.support.reports import simulate


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """A finished run of one timed kernel."""
    return simulate(tmp_path_factory.mktemp("plain"), "v_add_f32 v1, v0, v0")
