"""Programs that go wrong on the GPU end as they do on hardware, with one report from wavetank."""

import re
import signal

import pytest

from tests.support import hip
from tests.support.hip_cases import compile_program

BLOCK_SIZE = 4 << 20
CULPRIT = "(2, 0, 0), wave 1"


class Crash:
    """A run of one case of bad_inputs.hip, which ROCm must have aborted."""

    def __init__(self, case, target):
        result = hip.run(compile_program("bad_inputs"), case, gpu=target, status=-signal.SIGABRT)
        self.stdout, self.stderr = result.stdout, result.stderr
        report = r"^wavetank: (.* in kernel .*)\n((?:  .*\n)+)"
        ((self.heading, rows),) = re.findall(report, self.stderr, re.MULTILINE)
        self.report = dict(re.findall(r"  (\S+(?: \S+)?)  +(.*)", rows))

    def pointer(self, name):
        """The value that the program printed for one of the kernel's arguments."""
        return int(re.search(rf"^{name} (\w+)", self.stdout, re.MULTILINE)[1], 16)


@pytest.mark.parametrize(
    ("case", "kernel", "opcode", "direction"),
    [
        ("load_from_null", "0, load_through", "global_load_dword", "read"),
        ("store_to_unregistered_host_memory", "0, store_through", "global_store_dword", "write"),
        ("atomic_on_freed_memory", "1, add_through", "global_atomic_add", "write"),
    ],
)
def test_a_wild_address(target, case, kernel, opcode, direction):
    crash = Crash(case, target)
    assert "Memory access fault by GPU" in crash.stderr
    assert crash.heading == f"memory fault in kernel {kernel}(int*, int*)"
    assert crash.report["work-group"] == f"{CULPRIT}, lane 6"
    assert crash.report["instruction"].startswith(f"{opcode} v")
    assert crash.report["address"] == f"{crash.pointer('bad'):#x} ({direction})"


def test_an_overrun_names_the_nearest_allocation(target):
    crash = Crash("store_past_the_end", target)
    block = crash.pointer("good")
    assert re.search(rf"Memory access fault .* on address {block + BLOCK_SIZE:#x}", crash.stderr)
    assert crash.report["nearest allocation"] == (
        f"device memory at {block:#x}, {BLOCK_SIZE:,} bytes; the address is 16 bytes past its end"
    )


def test_a_call_to_unmapped_code(target):
    crash = Crash("call_to_nowhere", target)
    assert "Memory access fault by GPU" in crash.stderr
    assert crash.heading.startswith("memory fault in kernel 0, call_through")
    assert crash.report["work-group"] == CULPRIT
    assert crash.report["address"] == "0x123400 (read)"


def test_an_illegal_instruction(target):
    crash = Crash("illegal_instruction", target)
    assert "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION" in crash.stderr
    assert crash.heading == "illegal instruction in kernel 0, run_illegal_word()"
    assert crash.report["work-group"].startswith(CULPRIT)
    assert crash.report["cause"] == f"0xffffffff is not an instruction of {target}"


def test_a_trap(target):
    crash = Crash("trap", target)
    assert "HSA_STATUS_ERROR_EXCEPTION" in crash.stderr
    assert crash.heading == "trap in kernel 0, run_trap()"
    assert crash.report["work-group"].startswith(CULPRIT)
    assert re.fullmatch(r"s_trap 2 at 0x\w+ \(entry \+ 0x\w+\)", crash.report["instruction"])


def test_a_false_assertion(target):
    crash = Crash("false_assertion", target)
    message = r"bad_inputs.hip:\d+: .*run_assertion.* assertion `!is_culprit\(\)' failed"
    assert re.search(message, crash.stdout + crash.stderr)
    assert crash.heading == "trap in kernel 0, run_assertion()"
    assert crash.report["work-group"].startswith(CULPRIT)


def test_a_program_with_no_code_for_the_gpu_is_not_started():
    result = hip.run(hip.compile_hip(hip.EXAMPLES / "square.hip"), gpu="mi100", status=125)
    assert result.stdout == ""
    assert "has no code for gfx908; it has code for gfx900, gfx90a" in result.stderr
