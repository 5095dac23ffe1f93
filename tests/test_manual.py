"""The README's commands work, and the manual's links lead somewhere."""

import re
import sys

import pytest

from tests.support import hip, manual
from tests.support.stacks import Stack

PAGES = [hip.REPOSITORY / "README.md", *sorted((hip.REPOSITORY / "docs").glob("*.md"))]
#: CI is `make test`. The others have tests in tests/installed, tests/guest/booted and tests/ml.
TESTED_ELSEWHERE = re.compile(r"make |pip install|-m venv|setup-guest|--full-system|examples/ml")


def test_the_readmes_commands(tmp_path):
    (tmp_path / "cache" / "rocm").mkdir(parents=True)
    (tmp_path / "cache" / "rocm" / "gfx942").symlink_to(Stack("gfx942").command("hipcc").parents[1])
    lines = [line for line in manual.commands("README.md") if not TESTED_ELSEWHERE.search(line)]
    [script] = manual.blocks("README.md", "python")
    (tmp_path / "script.py").write_text(script)
    lines.append(f"{sys.executable} script.py")
    output = manual.run(lines, tmp_path, WAVETANK_CACHE_DIR=str(tmp_path / "cache"))
    assert output.count("PASSED: 1000000 squares") == sum("-- ./square" in it for it in lines)
    assert "Bound by" in output and "no findings" in output
    assert "Paging" not in output, "square has no managed memory"
    assert output.endswith("[0. 1. 4. 9.]\n")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"
    assert page is PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text(encoding="utf-8")
