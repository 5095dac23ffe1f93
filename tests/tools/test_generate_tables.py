import pytest

from tools.generate_tables import PAGES, filled
from wavetank.cli.gem5.scripts import SCRIPTS, SIMULATOR_OPTIONS
from wavetank.config.parameters import PARAMETERS
from wavetank.timing.counters import COUNTERS

NAMES = {
    "gpus.md": list(PARAMETERS),
    "results.md": [name for name in COUNTERS if name != "custom"],
    "commands.md": ["wavetank run", "--checkpoint-at-kernel N", "wavetank setup-rocm", "--vary"],
    "traces.md": ["CacheHit", "VALUInsts"],
    "gem5.md": [
        option.name
        for options in (SIMULATOR_OPTIONS, *(script.options for script in SCRIPTS.values()))
        for option in options
    ],
}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_tables_are_current_and_complete(path):
    page = path.read_text(encoding="utf-8")
    assert page == filled(page), "run `python -m tools.generate_tables`"
    assert [name for name in NAMES[path.name] if name not in page] == []
