"""The programs under examples/."""

from tests.support import hip


def test_square(target):
    result = hip.run(hip.compile_hip(hip.EXAMPLES / "square.hip"), gpu=target)
    device, verdict = result.stdout.splitlines()
    assert device.startswith(f"Running on {target}")
    assert verdict == "PASSED: 1000000 squares are right"


def test_managed():
    program = hip.compile_hip(hip.EXAMPLES / "managed.hip", targets=["gfx90a"])
    lines = hip.run(program, "1", options=["--managed", "mirror"]).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["streaming", "ping-pong", "sparse"]


def test_plain_hsa(target):
    device_flags = ["-target", "amdgcn-amd-amdhsa", "-mcode-object-version=4", "-nogpulib", "-O2"]
    kernel = hip.build("clang-19", *device_flags, f"-mcpu={target}", hip.EXAMPLES / "hsa/saxpy.cl")
    program = hip.build("gcc", hip.EXAMPLES / "hsa/saxpy.c", "-lhsa-runtime64")
    result = hip.run(program, kernel, gpu=target)
    assert result.stdout == f"Running on {target}\nPASSED: 100000 elements are right\n"
