"""The driver's structures agree with Linux's own headers, field by field."""

import re
import subprocess

from wavetank.driver import drm_abi as drm
from wavetank.driver import kfd_abi as kfd

# Debian 12's headers lack the few structures that are not here. Programs on newer stacks use them.
IOCTLS = (
    "GetVersion GetClockCounters GetTileConfig SetXnackMode CreateQueue DestroyQueue UpdateQueue "
    "SetCuMask AllocQueueGws CreateEvent WaitEvents AllocMemoryOfGpu FreeMemoryOfGpu "
    "MapMemoryToGpu GetAvailableMemory GetDmabufInfo ImportDmabuf Svm"
)
TAGS = {
    **{
        getattr(kfd, name): f"kfd_ioctl{re.sub('(?=[A-Z])', '_', name).lower()}_args"
        for name in IOCTLS.split()
    },
    kfd.GetProcessApertures: "kfd_ioctl_get_process_apertures_new_args",
    kfd.DeviceApertures: "kfd_process_device_apertures",
    kfd.SvmAttribute: "kfd_ioctl_svm_attribute",
    drm.Version: "drm_version",
    drm.GetClient: "drm_client",
    drm.PrimeHandle: "drm_prime_handle",
    drm.Info: "drm_amdgpu_info",
    drm.InfoDevice: "drm_amdgpu_info_device",
    drm.HeapInfo: "drm_amdgpu_heap_info",
    drm.GemVa: "drm_amdgpu_gem_va",
    drm.GemMetadata: "drm_amdgpu_gem_metadata",
    drm.GemOp: "drm_amdgpu_gem_op",
    drm.GemCreateIn: "drm_amdgpu_gem_create_in",
}


def test_fields_have_the_kernels_offsets_and_sizes(tmp_path):
    fields = [
        (tag, name, getattr(structure, name))
        for structure, tag in TAGS.items()
        for name, _ in structure._fields_
    ]
    prints = "".join(
        f'printf("{tag}.{name} %zu %zu\\n", offsetof(struct {tag}, {name}),'
        f" sizeof((struct {tag} *)0)->{name});\n"
        for tag, name, _ in fields
    )
    headers = ("stddef.h", "stdint.h", "stdio.h", "linux/kfd_ioctl.h", "drm/amdgpu_drm.h")
    includes = "".join(f"#include <{header}>\n" for header in headers)
    source, program = f"{includes}int main(void) {{\n{prints}}}\n", tmp_path / "layouts"
    (tmp_path / "drm").symlink_to("/usr/include/libdrm")  # Debian has these under another name.
    command = ["gcc", "-I", tmp_path, "-x", "c", "-", "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    ours = [f"{tag}.{name} {field.offset} {field.size}" for tag, name, field in fields]
    assert ours == subprocess.check_output(program, text=True).splitlines()
