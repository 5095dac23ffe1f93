"""The GPU that a program gets, and the messages when none will do."""

import re
from pathlib import Path

import pytest

from tests.support import binaries, hip
from wavetank.binary import rocm
from wavetank.binary.choice import choose_gpu
from wavetank.errors import UsageError, WavetankError


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("HSA_XNACK", "HSA_OVERRIDE_GFX_VERSION"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def runtime_knowing(monkeypatch):
    """Makes programs find an HSA runtime that holds nothing but a table of these targets."""

    def install(*targets):
        table = "".join(f'"{target}", ' for target in targets)
        source = hip.source_file("runtime.c", f"const char *targets[] = {{{table}}};")
        path = hip.build("gcc", "-shared", "-fPIC", source, name="libhsa-runtime64.so.1")
        monkeypatch.setenv("LD_LIBRARY_PATH", str(path.parent))

    return install


def library(*targets):
    return binaries.linked(
        binaries.kernel_named("one"), "-shared", targets=targets, name="libone.so"
    )


def host_program(*arguments):
    source = hip.source_file("main.cpp", binaries.MAIN)
    return hip.build("g++", source, "-Wl,--no-as-needed", *arguments)


def refusal(program, gpu=None):
    with pytest.raises(WavetankError) as error:
        choose_gpu(program, gpu)
    return str(error.value)


@pytest.mark.parametrize(
    ("targets", "name"),
    [
        (["gfx900"], "vega64"),
        (["gfx90a"], "mi210"),
        (["gfx900", "gfx908", "gfx1100"], "mi100"),
        (["gfx90a", "gfx942"], "mi210"),
    ],
)
def test_the_fat_binary_decides(targets, name):
    assert choose_gpu(binaries.program(*targets), None).name == name


def test_a_program_with_no_device_code_gets_the_default(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/bin/sh\n")
    for program in (script, Path("/bin/true"), tmp_path / "absent"):
        assert choose_gpu(program, None).name == "mi210"
        assert choose_gpu(program, "mi300a").name == "mi300a"


def test_the_program_is_not_run(tmp_path):
    text = f'#include <stdio.h>\nFILE* mark = fopen("{tmp_path / "ran"}", "w");\n{binaries.MAIN}'
    (tmp_path / "main.cpp").write_text(text)
    binaries.tool("g++", tmp_path / "main.cpp", "-o", tmp_path / "main")
    choose_gpu(tmp_path / "main", None)
    assert not (tmp_path / "ran").exists()


def test_settings_apply_to_the_chosen_gpu():
    assert choose_gpu(binaries.program("gfx900"), None, {"cu.count": 3}).cu.count == 3


def test_a_named_gpu_is_kept_or_is_a_usage_error():
    assert choose_gpu(binaries.program("gfx90a"), "mi250x").name == "mi250x"
    with pytest.raises(UsageError):
        choose_gpu(binaries.program("gfx90a"), "mi251x")


def test_a_library_decides_for_a_program_with_no_code():
    program = host_program(library("gfx900"))
    assert choose_gpu(program, None).name == "vega64"
    assert "libone.so) has no code for gfx90a; it has code for gfx900" in refusal(program, "mi210")


def test_a_library_breaks_the_programs_tie_but_forbids_nothing():
    program = binaries.program("gfx900", "gfx908", "gfx1100", flags=[library("gfx900")])
    assert choose_gpu(program, None).name == "vega64"
    assert choose_gpu(program, "mi100").name == "mi100"


def test_no_code_for_the_named_gpu():
    program = binaries.program("gfx900", "gfx908", "gfx1100")
    assert refusal(program, "mi210") == (
        f"{program} has no code for gfx90a; it has code for gfx1100, gfx900, gfx908. "
        "Use --gpu gfx908, or build it with --offload-arch=gfx90a"
    )


@pytest.mark.parametrize("target", ["gfx1100", "gfx906:sramecc-"])
def test_no_code_for_any_gpu(target):
    message = refusal(binaries.program(target))
    assert f"any GPU that wavetank simulates; it has code for {target}. Build it with" in message


def test_xnack_must_match(monkeypatch):
    program = binaries.program("gfx90a:xnack+")
    assert "Set HSA_XNACK=1" in refusal(program)
    monkeypatch.setenv("HSA_XNACK", "1")
    assert choose_gpu(program, None).name == "mi210"


def test_the_runtimes_override_is_honoured(monkeypatch):
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "9.0.0")
    assert choose_gpu(binaries.program("gfx900"), "raven").name == "raven"


def test_the_runtime_must_know_the_target(runtime_knowing):
    both, newer = binaries.program("gfx900", "gfx942"), binaries.program("gfx942")
    runtime_knowing("gfx900", "gfx90a")
    assert choose_gpu(both, None).name == "vega64"
    for message in (refusal(both, "mi300x"), refusal(newer)):
        assert "does not know gfx942; it knows gfx900, gfx90a" in message
    runtime_knowing("gfx900", "gfx942")
    assert choose_gpu(both, None).name == "mi300x"


def test_the_runtime_must_know_a_generic_target(runtime_knowing):
    program = binaries.program("gfx9-generic", flags=["-mcode-object-version=6"])
    runtime_knowing("gfx900", "gfx906")
    assert "does not know gfx9-generic" in refusal(program)
    runtime_knowing("gfx900", "gfx906", "gfx9-generic")
    assert choose_gpu(program, None).name == "radeon-vii"


def test_the_installed_runtimes_targets_are_found():
    known = rocm.known_targets(rocm.find_library(rocm.HSA_RUNTIME))
    assert {"gfx900", "gfx902", "gfx906", "gfx908", "gfx90a"} <= known


def test_missing_rocm_says_what_to_install():
    empty = hip.source_file("empty.c", "")
    absent = hip.build("gcc", "-shared", empty, "-Wl,-soname,libamdhip64.so.99", name="absent.so")
    assert re.search(r"libamdhip64\.so\.99.*apt-get install", refusal(host_program(absent)))
