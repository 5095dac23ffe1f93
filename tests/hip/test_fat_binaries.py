"""Fat binaries at run time: which code is chosen, and how often it is registered and loaded."""

import pytest

from tests.support import hip
from tests.support.hip_cases import PROGRAMS

UNITS = PROGRAMS / "units"
TARGET_IDS = (
    "gfx900",
    "gfx902",
    "gfx906:sramecc+",
    "gfx906:sramecc-",
    "gfx908:sramecc+:xnack-",
    "gfx90a:xnack+",
    "gfx90a:xnack-",
)


def compile_unit(name, *flags):
    return hip.compile_hip(UNITS / f"{name}.hip", flags=["-c", "-fPIC", *flags], name=f"{name}.o")


def run_both_units(target, *flags):
    main = hip.build("gcc", "-c", "-fPIC", UNITS / "linked.c", name="linked.o")
    units = [compile_unit(name, *flags) for name in ("first", "second")]
    program = hip.compile_hip(main, *units, flags=[*flags, "-rdynamic", "-lhsa-runtime64"])
    return hip.run(program, gpu=target).stdout.splitlines()


@pytest.mark.parametrize(
    ("gpu", "xnack", "chosen"),
    [
        ("vega64", "0", "gfx900"),
        ("raven", "0", "gfx902"),
        ("radeon-vii", "0", "gfx906:sramecc+"),
        ("mi100", "0", "gfx908:sramecc+:xnack-"),
        ("mi250x", "0", "gfx90a:xnack-"),
        ("mi250x", "1", "gfx90a:xnack+"),
    ],
)
def test_the_code_that_runs_matches_the_gpu_and_its_features(gpu, xnack, chosen):
    program = hip.compile_hip(PROGRAMS / "target_id.hip", targets=TARGET_IDS)
    result = hip.run(program, gpu=gpu, environment={"HSA_XNACK": xnack})
    device, compiled_for = result.stdout.split()
    assert compiled_for == chosen
    assert set(chosen.split(":")) <= set(device.split(":"))


def test_units_without_rdc_each_have_their_own_fat_binary(target):
    *totals, registered, loaded = run_both_units(target)
    assert totals == ["first 64", "second 1000", "first 128", "second 2000"]
    assert (registered, loaded) == ("registered 2", "loaded 2")


def test_a_fat_binary_shared_by_rdc_units_is_registered_and_loaded_once(target):
    *totals, registered, loaded = run_both_units(target, "-fgpu-rdc")
    assert totals == ["first 64", "second 1064", "first 1128", "second 2128"]
    assert (registered, loaded) == ("registered 1", "loaded 1")


def test_libraries_start_afresh_each_time_that_they_are_opened(target):
    arguments = []
    for name in ("first", "second"):
        library = hip.compile_hip(compile_unit(name), flags=["-shared"], name=f"lib{name}.so")
        arguments += [library, name]
    result = hip.run(hip.build("gcc", UNITS / "opener.c"), *arguments * 3, gpu=target)
    assert result.stdout.splitlines() == ["first 128", "second 2000"] * 3
