"""What docs/tutorial.md says of examples/matmul.hip."""

import pytest

from tests.support import hip
from tests.support.reports import reports


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matmul")
    program = hip.compile_hip(hip.EXAMPLES / "matmul.hip", targets=["gfx90a"], flags=["-g"])
    options = ["--mode", "timing", "--set", "l2.size=256KiB", "-d", folder]
    assert hip.run(program, options=options).stdout.count("PASSED") == 3
    kernels = {name.partition("(")[0]: kernel for name, kernel in reports(folder).items()}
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
