import pytest

from tests.support import study


@pytest.fixture(scope="session")
def chain(tmp_path_factory):
    """A functional run's checkpoint of the program `chain`, at kernel 6."""
    folder = tmp_path_factory.mktemp("chain")
    made = study.run("chain", "--checkpoint-dir", folder, "--checkpoint-at-kernel", 6)
    assert made.stdout == study.unbroken("chain").stdout
    assert list(made.rows) == list(range(12)) and not made.timed
    return folder
