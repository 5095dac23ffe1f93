"""The program that the tests of traces and ranges run."""

from tests.support import hip

SOURCE = hip.REPOSITORY / "tests" / "results" / "programs" / "traced.hip"
OUTER = '=outer, "quoted" <b>é</b>'


def program():
    return hip.compile_hip(SOURCE, targets=["gfx90a"], flags=["-g"])
