"""What docs/tutorial.md says of examples/matmul.hip."""

import pytest

from tests.support import manual
from tests.support.reports import reports


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """The page's own commands are run. The last ones time all three versions."""
    folder = tmp_path_factory.mktemp("matmul")
    output = manual.run(manual.commands("docs/tutorial.md"), folder)
    assert output.count("PASSED") == 6 and (folder / "report.html").exists()
    assert "Bound by L2 bandwidth" in output and "Bound by LDS bandwidth" in output
    kernels = {name.partition("(")[0]: it for name, it in reports(folder / "results").items()}
    return [kernels[name] for name in ("scattered", "ordered", "tiled")]


def test_each_version_is_better_and_the_report_leads_to_the_next(versions):
    scattered, ordered, tiled = versions
    assert scattered.nanoseconds > 5 * ordered.nanoseconds
    assert ordered.nanoseconds > 1.2 * tiled.nanoseconds
    hits = [it.calls.total("l2_hits") / it.calls.total("l2_accesses") for it in versions]
    assert hits[0] < 0.8 * min(hits[1:])
    accesses = [it.calls.total("vmem_instructions") for it in versions]
    assert 5 * accesses[2] < min(accesses[:2])

    assert scattered.verdict.advice[0].startswith("Let neighbouring work-items use neighbouring")
    assert "a[row * N + k]" in scattered.listing.source_line(scattered.verdict.culprit.place)
    assert "a tile in LDS" in ordered.verdict.advice[0]
    assert tiled.bound == "LDS bandwidth"
    assert [it.roofline.operations for it in versions] == [2 * 512**3] * 3
