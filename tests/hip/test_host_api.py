"""The HIP host API, through the real runtime. The cases are in the programs that these name."""

import sys

from tests.support import hip
from tests.support.hip_cases import PROGRAMS, pass_all_cases


def test_copies_memset_and_pinned_registered_and_managed_memory(target):
    pass_all_cases("memory", target)


def test_a_plug_in_that_brings_hip_with_it_gets_pitched_memory():
    flags = ["-shared", "-fPIC", "-D__HIP_PLATFORM_AMD__"]
    plug_in = hip.build("gcc", *flags, PROGRAMS / "pitch_plug_in.c", "-lamdhip64")
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).pitch_for(300))"
    assert hip.run(sys.executable, "-c", script, plug_in).stdout == "512\n"


def test_streams_events_callbacks_graphs_threads_and_cooperative_launch(target):
    pass_all_cases("streams", target)


def test_modules_and_hiprtc(target):
    source = PROGRAMS / "module_kernels.hip"
    binary = hip.compile_hip(source, flags=["--genco"])
    pass_all_cases("modules", target, {"MODULE_SOURCE": str(source), "MODULE_BINARY": str(binary)})


def test_device_printf_assert_and_malloc(target):
    formats, long_string, *items = pass_all_cases("host_calls", target)
    assert formats == f"device: -5 4000000000 {-(2**40)} 0xff w text 1.500 1.000000e+100    ab|%"
    assert long_string == "device: a string that is longer than the 56 bytes that one packet holds"
    assert sorted(items) == sorted(f"item {item}" for item in range(0, 1000, 7))
