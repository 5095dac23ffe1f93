"""Ordinary tools see the driver's files."""

import sys

from tests.support import hip

NODES = "/sys/class/kfd/kfd/topology/nodes"


def test_a_shell_lists_and_reads_them():
    script = f"""
        echo /dev/dri/* {NODES}/*/name
        cat {NODES}/2/name
        grep -E '^(simd_count|gfx_target_version) ' {NODES}/1/properties
        stat -c '%F %t:%T' /dev/dri/renderD129
        test -r /dev/kfd -a -w /dev/kfd -a -d {NODES} -a ! -e {NODES}/3
    """
    options = ["--gpu-count", "2", "--set", "cu.count=20"]
    assert hip.run("sh", "-c", script, gpu="mi100", options=options).stdout.splitlines() == [
        f"/dev/dri/renderD128 /dev/dri/renderD129 {NODES}/0/name {NODES}/1/name {NODES}/2/name",
        "mi100",
        "simd_count 80",
        "gfx_target_version 90008",
        "character special file e2:81",
    ]


def test_they_refuse_what_the_kernels_files_refuse():
    script = f"""
import errno, fcntl, os
for action in (
    lambda: open("{NODES}/1/missing"),
    lambda: open("{NODES}/1/gpu_id", "w"),
    lambda: os.listdir("{NODES}/1/gpu_id"),
    lambda: fcntl.ioctl(os.open("/dev/kfd", os.O_RDWR), 0x4B7F),  # No such ioctl.
    lambda: fcntl.ioctl(os.open("/dev/kfd", os.O_RDWR), 0x40084B17, bytes(8)),  # No such handle.
):
    try:
        action()
    except OSError as error:
        print(errno.errorcode[error.errno])
"""
    errors = hip.run(sys.executable, "-c", script).stdout.split()
    assert errors == ["ENOENT", "EACCES", "ENOTDIR", "ENOTTY", "EINVAL"]


def test_links_lead_from_each_card_to_its_pci_device():
    script = """
import ctypes, os
card = "/sys/class/drm/card1"
realpath = ctypes.CDLL(None).realpath
realpath.restype = ctypes.c_char_p
print(os.path.islink(card), os.path.isdir(card), os.path.islink(f"{card}/dev"))
print(*os.listdir(f"{card}/.."), os.readlink(f"{card}/device").rpartition("/")[2])
print(realpath(f"{card}/device".encode(), None).decode() == os.path.realpath(f"{card}/device"))
print(realpath(f"{card}/missing".encode(), None), realpath(b"/proc/../dev", None))
"""
    lines = hip.run(sys.executable, "-c", script, options=["--gpu-count", "2"]).stdout.splitlines()
    assert lines == ["True True False", "card1 renderD129 0000:02:00.0", "True", "None b'/dev'"]


def test_libdrm_identifies_the_pci_device():
    source = hip.source_file(
        "identify.c",
        r"""
        #include <fcntl.h>
        #include <stdio.h>
        #include <xf86drm.h>
        int main(void) {
            drmDevicePtr device;
            if (drmGetDevice(open("/dev/dri/renderD129", O_RDWR), &device))
                return 1;
            drmPciDeviceInfoPtr ids = device->deviceinfo.pci;
            printf("%d %x:%x", device->businfo.pci->bus, ids->vendor_id, ids->device_id);
        }
        """,
    )
    program = hip.build("gcc", "-I/usr/include/libdrm", source, "-ldrm")
    assert hip.run(program, gpu="mi210", options=["--gpu-count", "2"]).stdout == "2 1002:740f"


def test_hipccs_own_probe_finds_the_target():
    assert "gfx906" in hip.run("rocm_agent_enumerator", gpu="radeon-vii").stdout.split()


def test_rocminfo_finds_the_module_loaded_and_has_no_complaint():
    result = hip.run("rocminfo")
    assert "ROCk module is loaded" in result.stdout and result.stderr == ""
