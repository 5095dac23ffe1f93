from pathlib import Path

import pytest

from tests.support import hip


@pytest.fixture(scope="session")
def load():
    return hip.compile_hip(Path(__file__).with_name("load.hip"), targets=["gfx90a"])
