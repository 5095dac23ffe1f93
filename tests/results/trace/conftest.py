import pytest

from tests.support import hip, traced


@pytest.fixture(scope="session", params=["functional", "timing"])
def everything(request, tmp_path_factory):
    """The results of the case `everything`, in a folder that is named for the mode."""
    folder = tmp_path_factory.mktemp("traced") / request.param
    waves = ["--trace-waves"] * (request.param == "timing")
    options = ["--mode", request.param, *traced.ALL, *waves, "-d", folder]
    assert hip.run(traced.program(), "everything", options=options).stdout == "28\n"
    return folder
