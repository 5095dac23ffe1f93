"""Finding a kernel's modules, and the initramfs that is made of them."""

import gzip
import lzma

import pytest
import zstandard

from wavetank.errors import WavetankError
from wavetank.guest.boot import initramfs
from wavetank.guest.card.chips import ALDEBARAN
from wavetank.guest.kernel import modules_for, release_of
from wavetank.guest.options import GuestOptions

PACKERS = {"": bytes, ".xz": lzma.compress, ".gz": gzip.compress, ".zst": zstandard.compress}
SIGNED = b"\0__mcount_loc\0~Module signature appended~\n"


def kernel(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(0x202) + b"HdrS" + bytes(8) + b"\x10\0" + b"9.9.9-test (a@b) #1\0")
    return path


def module(path, depends="", text=b"", packing=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = f"\0depends={depends}\0".encode() + text
    path.with_name(f"{path.name}.ko{packing}").write_bytes(PACKERS[packing](content))


def files_in(archive):
    files = {}
    while True:
        assert archive[:6] == b"070701"
        size, name_size = int(archive[54:62], 16), int(archive[94:102], 16)
        name, start = archive[110 : 109 + name_size].decode(), (110 + name_size + 3) // 4 * 4
        if name == "TRAILER!!!":
            return files
        assert "/" not in name or name.rpartition("/")[0] in files
        files[name], archive = archive[start:][:size], archive[start + (size + 3) // 4 * 4 :]


def made(tmp_path, **options):
    image = kernel(tmp_path / "boot/vmlinuz")
    module(tmp_path / "lib/modules/9.9.9-test/amdgpu", text=SIGNED)
    chosen = GuestOptions(emulates=True, **options)
    return files_in(b"".join(initramfs(image, image, ALDEBARAN, chosen)))


@pytest.mark.parametrize(
    ("image", "folder"),
    [
        ("boot/vmlinuz-9", "usr/lib/modules/9.9.9-test/kernel"),
        ("vmlinuz", "lib/modules/9.9.9-test"),
        ("linux/arch/x86/boot/bzImage", "linux/drivers"),
    ],
)
def test_modules_are_found_and_come_after_those_that_they_need(tmp_path, image, folder):
    place = tmp_path / folder
    module(place / "gpu/amdgpu", "gpu-sched,built-in,drm", packing=".xz")
    module(place / "gpu-sched", "drm", packing=".zst")
    module(place / "drm", packing=".gz")
    module(place / "unwanted")
    assert release_of(kernel(tmp_path / image)) == "9.9.9-test"
    assert list(modules_for(tmp_path / image, None)) == ["drm", "gpu_sched", "amdgpu"]


def test_a_patched_module_takes_the_place_of_the_kernels(tmp_path):
    module(tmp_path / "patched/amdgpu", text=b"patched")
    assert made(tmp_path, modules=tmp_path / "patched")["modules/amdgpu.ko"].endswith(b"patched")


def test_a_module_gets_its_parameters_and_the_users_come_last(tmp_path):
    files = made(tmp_path, kernel_arguments="quiet amdgpu.dpm=1 drm.debug=2")
    assert files["modules/order"].startswith(b"amdgpu fw_load_type=0 ")
    assert files["modules/order"].endswith(b" dpm=1\n")
    assert "lib/firmware/amdgpu/aldebaran_mec.bin" in files


def test_the_driver_is_loaded_as_it_is_for_ftrace_and_where_its_signature_may_matter(tmp_path):
    assert b"__mcount_loc" not in made(tmp_path)["modules/amdgpu.ko"]
    for options in ({"kernel_arguments": "ftrace=nop"}, {"kernel": tmp_path / "boot/vmlinuz"}):
        assert made(tmp_path, **options)["modules/amdgpu.ko"].endswith(SIGNED)


def test_a_damaged_module_is_named(tmp_path):
    (tmp_path / "amdgpu.ko.xz").write_bytes(b"not xz")
    with pytest.raises(WavetankError, match=r"cannot read the module .*amdgpu\.ko\.xz"):
        modules_for(kernel(tmp_path / "vmlinuz"), tmp_path)
