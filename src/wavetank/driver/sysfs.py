"""Each GPU as a PCI device in sysfs, where libdrm, amdsmi and rocm-smi look for it.

Sensors are left out, as for a GPU that lacks them: no temperature, power or load is simulated.
"""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass

from wavetank.driver.memory import Heap
from wavetank.driver.topology import AMD_VENDOR_ID, Node

DRM_MAJOR = 226

#: Not under a PCI bridge, where the machine's own devices may have the same addresses.
_BUS = "/sys/devices/wavetank"
_DISPLAY_CONTROLLER = 0x038000


@dataclass(frozen=True)
class Link:
    """A symbolic link to an absolute path. Like all of sysfs's, it reads as a relative one."""

    target: str

    def text(self, path: str) -> str:
        folder, name = posixpath.split(self.target)
        return f"{posixpath.relpath(folder, posixpath.dirname(path))}/{name}"


#: A file's text, a function that gives its text of the moment, or a link.
Entry = str | Callable[[], str] | Link


def device_files(node: Node, device_heap: Heap, host_heap: Heap) -> dict[str, Entry]:
    device = f"{_BUS}/{node.pci_address}"
    attributes = _identity(node) | _clocks(node)
    for name, heap in (("vram", device_heap), ("vis_vram", device_heap), ("gtt", host_heap)):
        attributes |= _usage(name, heap)
    files = {f"{device}/{name}": entry for name, entry in attributes.items()}
    # libdrm tells GPUs apart by the card that it finds beside the render node.
    minors = {f"card{node.index}": node.index, f"renderD{node.render_minor}": node.render_minor}
    for name, minor in minors.items():
        folder = f"{device}/drm/{name}"
        files |= {
            f"{folder}/dev": f"{DRM_MAJOR}:{minor}\n",
            f"{folder}/uevent": f"MAJOR={DRM_MAJOR}\nMINOR={minor}\nDEVNAME=dri/{name}\n",
            f"{folder}/device": Link(device),
            f"/sys/class/drm/{name}": Link(folder),
            f"/sys/dev/char/{DRM_MAJOR}:{minor}": Link(folder),
        }
    return files


def _identity(node: Node) -> dict[str, Entry]:
    pci = node.config.pci
    return {
        "class": f"{_DISPLAY_CONTROLLER:#08x}\n",
        "vendor": f"{AMD_VENDOR_ID:#06x}\n",
        "device": f"{pci.device_id:#06x}\n",
        "revision": f"{pci.revision:#04x}\n",
        "subsystem_vendor": f"{AMD_VENDOR_ID:#06x}\n",
        "subsystem_device": f"{pci.device_id:#06x}\n",
        "unique_id": f"{node.unique_id:016x}\n",
        "numa_node": "0\n",
        "uevent": (
            f"DRIVER=amdgpu\nPCI_ID={AMD_VENDOR_ID:04X}:{pci.device_id:04X}\n"
            f"PCI_SLOT_NAME={node.pci_address}\n"
        ),
        "subsystem": Link("/sys/bus/pci"),
    }


def _clocks(node: Node) -> dict[str, Entry]:
    """Each clock has one level, which the star marks as the current one."""
    return {
        "pp_dpm_sclk": f"0: {node.config.cu.clock_mhz}Mhz *\n",
        "pp_dpm_mclk": f"0: {node.config.memory.clock_mhz}Mhz *\n",
    }


def _usage(name: str, heap: Heap) -> dict[str, Entry]:
    return {
        f"mem_info_{name}_total": f"{heap.capacity}\n",
        f"mem_info_{name}_used": lambda: f"{heap.used}\n",
    }
