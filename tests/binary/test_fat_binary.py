"""Finding device code in programs, libraries and bundles."""

import re

import pytest

from tests.support import binaries, hip
from wavetank.binary.errors import BadBinary
from wavetank.binary.fat_binary import code_objects_for, units_in

GENERIC = ["-mcode-object-version=6"]


def units(data):
    return list(units_in(memoryview(data)))


def targets(data):
    return [[str(variant.target) for variant in unit.variants] for unit in units(data)]


def kernel_names(source, processor):
    return [sorted(it.kernels) for it in code_objects_for(source, processor)]


def unbundled(path, target, folder):
    """What clang's own bundler takes out."""
    entry = f"--targets=hipv4-amdgcn-amd-amdhsa--{target}"
    files = f"--input={path}", f"--output={folder / 'entry'}"
    binaries.tool("clang-offload-bundler-19", "--unbundle", "--type=o", entry, *files)
    return (folder / "entry").read_bytes()


def test_a_program_from_hipcc():
    square = hip.compile_hip(hip.EXAMPLES / "square.hip")
    assert targets(square.read_bytes()) == [["gfx900", "gfx90a"]]
    [code_object] = code_objects_for(square, "gfx90a")
    assert code_object.target.processor == "gfx90a"
    assert ["square" in name for name in code_object.kernels] == [True]


@pytest.mark.parametrize(("flags", "compression"), [([], None), (["--offload-compress"], "zstd")])
def test_entries_agree_with_the_bundler(flags, compression, tmp_path):
    path = binaries.bundle("gfx900", "gfx90a", flags=flags)
    [unit] = units(path.read_bytes())
    assert unit.compression == compression
    expected = [unbundled(path, target, tmp_path) for target in ("gfx900", "gfx90a")]
    assert [variant.read() for variant in unit.variants] == expected


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_compressed_form_and_the_bundle_after_it(version, method, tmp_path):
    path = binaries.bundle("gfx900", "gfx90a")
    packed = binaries.compress(path.read_bytes(), version, method)
    found = units(packed + bytes(100) + packed + path.read_bytes())
    assert [unit.compression for unit in found] == [method, method, None]
    expected = unbundled(path, "gfx90a", tmp_path)
    assert [unit.variants[1].read() for unit in found] == [expected] * 3


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], [["one"], ["two"]]),
        (["--offload-compress"], [["one"], ["two"]]),
        (["-fgpu-rdc"], [["one", "two"]]),
    ],
)
def test_a_library_of_several_translation_units(flags, expected):
    sources = map(binaries.kernel_named, ("one", "two"))
    library = binaries.linked(*sources, "-shared", *flags, targets=["gfx942"])
    assert kernel_names(library, "gfx942") == expected


def test_an_object_file():
    path = binaries.clang(binaries.kernel_named("one"), "-c", targets=["gfx942"])
    assert kernel_names(path, "gfx942") == [["one"]]


@pytest.mark.parametrize("flags", [[], ["--cuda-device-only", "--gpu-bundle-output"]])
def test_relocatable_device_code_must_be_linked(flags):
    source = binaries.kernel_named("one")
    path = binaries.clang(source, "-c", "-fgpu-rdc", *flags, targets=["gfx900", "gfx942"])
    with pytest.raises(BadBinary, match="link it first"):
        code_objects_for(path, "gfx942")


@pytest.mark.parametrize(
    ("processor", "expected"),
    [("gfx900", "gfx9-generic"), ("gfx906", "gfx906"), ("gfx90a", "gfx90a:xnack-")],
)
def test_the_closest_code_is_taken(processor, expected):
    path = binaries.bundle(
        "gfx9-generic", "gfx906", "gfx90a:xnack+", "gfx90a:xnack-", flags=GENERIC
    )
    assert [str(it.target) for it in code_objects_for(path, processor)] == [expected]


def test_a_missing_target_lists_the_others():
    path = binaries.bundle("gfx9-generic", "gfx908:sramecc-", flags=GENERIC)
    message = f"{path}: no code for gfx908; there is code for gfx9-generic, gfx908:sramecc-"
    with pytest.raises(BadBinary, match=re.escape(message)):
        code_objects_for(path, "gfx908")
