"""Code objects from the real compilers, against their source and LLVM's tools."""

import struct

import pytest

from tests.support import binaries, hip
from tests.support.binaries import TILED
from wavetank.binary.code_object import CodeObject
from wavetank.binary.errors import BadBinary
from wavetank.binary.fat_binary import code_objects_for

BASE = 0x7F12_3456_0000
S_ENDPGM = bytes.fromhex("000081bf")
BARE_KERNEL = """
.text
.globl {0}
.protected {0}
.p2align 8
{0}: s_nop 0
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel {0}
    .amdhsa_next_free_vgpr 1
    .amdhsa_next_free_sgpr 1
.end_amdhsa_kernel
"""


def assembled(text, *flags, triple="amdgcn-amd-amdhsa"):
    """Assembly, which needs no metadata and no sizes on its symbols."""
    source = hip.source_file("kernel.s", text)
    return hip.build("clang-19", f"--target={triple}", "-mcpu=gfx900", "-nogpulib", *flags, source)


def of_version(version):
    flag = f"-mcode-object-version={version}"
    if version > 3:
        return CodeObject(binaries.code_object("gfx900", [flag]).read_bytes())
    # clang 19 no longer writes version 3, but the clang behind Debian's hipcc does.
    flags = ["--genco", "-nogpuinc", "-nogpulib", flag]
    built = hip.compile_hip(binaries.source(binaries.KERNELS), targets=["gfx900"], flags=flags)
    return code_objects_for(built, "gfx900")[0]


@pytest.mark.parametrize("version", [3, 4, 5, 6])
def test_kernels_and_their_metadata(version):
    code_object = of_version(version)
    assert (code_object.version, code_object.target.processor) == (version, "gfx900")
    assert set(code_object.kernels) == {"scale", "spilled", TILED}
    explicit = code_object.kernels["scale"].arguments[:3]
    assert [(it.offset, it.size, it.value_kind) for it in explicit] == [
        (0, 8, "global_buffer"),
        (8, 4, "by_value"),
        (16, 8, "by_value"),
    ]
    tiled = code_object.kernels[TILED]
    assert (tiled.max_group_size, tiled.descriptor.group_segment_fixed_size) == (128, 20_000)
    assert code_object.kernels["spilled"].descriptor.private_segment_fixed_size >= 400


@pytest.mark.parametrize(
    "target",
    ["gfx902", "gfx906:sramecc-", "gfx908:xnack+", "gfx90a:sramecc+:xnack-", "gfx942", "gfx1100"],
)
def test_target_from_the_header(target):
    assert str(CodeObject(binaries.code_object(target).read_bytes()).target) == target


def test_addresses_agree_with_llvm():
    path = binaries.code_object("gfx90a")
    code_object, addresses = CodeObject(path.read_bytes()), binaries.symbol_addresses(path)
    assert {name: it.address for name, it in code_object.symbols.items()} == addresses
    kernel = code_object.kernels["scale"]
    assert (kernel.entry, kernel.descriptor_address) == (addresses["scale"], addresses["scale.kd"])
    assert {it.name for it in code_object.functions()} == {"scale", "spilled", TILED, "_Z5twicei"}


def test_image_holds_code_data_zeros_and_pointers():
    path = binaries.code_object("gfx90a")
    code_object, at = CodeObject(path.read_bytes()), binaries.symbol_addresses(path)
    image = code_object.image(BASE)
    assert len(image) == code_object.image_size
    assert struct.unpack_from("<4i", image, at["table"]) == (1, 2, 3, 4)
    assert struct.unpack_from("<Q", image, at["third"]) == (BASE + at["table"] + 8,)
    assert struct.unpack_from("<4096i", image, at["zeros"]) == (0,) * 4096
    assert image[at["scale"] :][: code_object.symbols["scale"].size].endswith(S_ENDPGM)


def test_a_symbol_that_may_be_replaced_is_relocated_by_name():
    path = assembled(".data\n.globl value, pointer\nvalue: .quad 0\npointer: .quad value + 4\n")
    assert "R_AMDGPU_ABS64" in binaries.tool("llvm-readelf-19", "--relocs", path)
    image, at = CodeObject(path.read_bytes()).image(BASE), binaries.symbol_addresses(path)
    assert struct.unpack_from("<Q", image, at["pointer"]) == (BASE + at["value"] + 4,)


def test_an_undefined_symbol_is_named():
    path = assembled(".data\n.quad elsewhere\n", "-Wl,--unresolved-symbols=ignore-all")
    with pytest.raises(BadBinary, match="uses elsewhere but does not define it"):
        CodeObject(path.read_bytes()).image(BASE)


@pytest.mark.parametrize("flags", [[], ["-Wl,--strip-all"]])
def test_kernels_without_metadata_or_sizes(flags):
    path = assembled(BARE_KERNEL.format("first") + BARE_KERNEL.format("second"), *flags)
    code_object = CodeObject(path.read_bytes())
    first = code_object.kernels["first"]
    assert (first.arguments, first.vgprs, first.max_group_size) == (None, None, 1024)
    sizes = [(function.name, len(function.code)) for function in code_object.functions()]
    assert sizes == [("first", 256), ("second", 8)]


def test_separately_assembled_units_each_keep_their_metadata():
    flags = ["--cuda-device-only", "--no-gpu-bundle-output", "-S", "-fuse-cuid=none"]
    units = [
        binaries.clang(binaries.kernel_named(name), *flags, targets=["gfx900"], name=f"{name}.s")
        for name in ("one", "two")
    ]
    path = assembled("", *units, "-Wl,--allow-multiple-definition")
    kernels = CodeObject(path.read_bytes()).kernels
    assert [kernels[name].arguments[0].size for name in ("one", "two")] == [8, 8]


def test_a_vendors_additions_to_the_metadata_are_ignored():
    flags = ["--cuda-device-only", "--no-gpu-bundle-output", "-S"]
    text = binaries.clang(binaries.kernel_named("one"), *flags, targets=["gfx900"]).read_text()
    extended = text.replace("amdhsa.version:", "custom.config: {0: [1, 2]}\namdhsa.version:")
    data = assembled(extended).read_bytes()
    assert b"custom.config\x81\x00" in data
    assert CodeObject(data).kernels["one"].arguments[0].size == 8


@pytest.mark.parametrize(
    ("triple", "message"), [("amdgcn-amd-amdhsa", "not linked"), ("amdgcn--", "amdgcn-amd-amdhsa")]
)
def test_what_the_runtime_would_not_load_is_refused(triple, message):
    with pytest.raises(BadBinary, match=message):
        CodeObject(assembled("s_endpgm\n", "-c", triple=triple).read_bytes())
