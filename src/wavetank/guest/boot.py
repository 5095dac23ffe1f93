"""What a guest boots from: the kernel's command line, and an initramfs made for the run."""

import os
import shlex
import stat
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from wavetank.driver.environment import GUEST_MARKS, MARKS
from wavetank.guest import agent
from wavetank.guest.card.chips import Chip
from wavetank.guest.card.firmware import firmware_files
from wavetank.guest.kernel import is_signed, modules_for, without_trace_sites
from wavetank.guest.options import GuestOptions, may_use_kvm

_COMMAND_LINE = (
    "console=ttyS0",
    "loglevel=7",
    # Any of these ends QEMU, and so the run.
    "oops=panic",
    "panic=-1",
    "reboot=t",
    # The guest's clock runs on while it waits for the GPU, or for a busy host.
    "nosoftlockup",
    "rcupdate.rcu_cpu_stall_suppress=1",
    "no_timer_check",
    "tsc=reliable",
    "mitigations=off",
    # Software emulation does not see virtiofsd write over code, but sees the guest clear the page.
    "init_on_alloc=1",
    # With firmware loaded directly, the first five blocks need no security or power processor.
    "amdgpu.fw_load_type=0",
    "amdgpu.ip_block_mask=0x1f",
    "amdgpu.dpm=0",
    "amdgpu.ras_enable=0",
    "amdgpu.runpm=0",
    "amdgpu.gpu_recovery=0",
    "amdgpu.lockup_timeout=3600000",
)
_FOLDERS = ("dev", "host", "scratch", "sys")
_CPIO_MAGIC, _CPIO_END = b"070701", "TRAILER!!!"


def command_line(options: GuestOptions) -> str:
    return " ".join((*_COMMAND_LINE, *options.kernel_arguments.split()))


def initramfs(kernel: Path, busybox: Path, chip: Chip, options: GuestOptions) -> Iterator[bytes]:
    modules, words = modules_for(kernel, options.modules), command_line(options).split()
    keeps_ftrace = may_use_kvm(options) or "ftrace" in options.kernel_arguments
    # Another kernel than Debian's may insist on its signatures.
    driver = modules.get("amdgpu")
    if driver and not keeps_ftrace and not (options.kernel and is_signed(driver)):
        modules["amdgpu"] = without_trace_sites(driver)
    settings = {
        "work": os.getcwd(),
        "python": os.path.realpath(sys.executable),
    }
    lines = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
    if libraries := os.environ.get("LD_LIBRARY_PATH"):  # Some builds of Python need it.
        lines.append(f"export LD_LIBRARY_PATH={shlex.quote(libraries)}")
    files = {
        "init": Path(__file__).with_name("init.sh").read_bytes(),
        "settings": os.fsencode("\n".join(lines)),
        "wavetank/agent.py": Path(agent.__file__).read_bytes(),
        f"wavetank/{PurePosixPath(GUEST_MARKS).name}": MARKS.read_bytes(),
        "bin/busybox": busybox.read_bytes(),
        "modules/order": "".join(f"{it} {_parameters(it, words)}\n" for it in modules).encode(),
        **{f"modules/{name}.ko": content for name, content in modules.items()},
        **{f"lib/firmware/amdgpu/{name}": it for name, it in firmware_files(chip).items()},
    }
    return _archive(files)


def _parameters(module: str, words: list[str]) -> str:
    """The kernel applies them only to what is built in."""
    parts = (word.partition(".") for word in words)
    return " ".join(setting for name, _, setting in parts if name.replace("-", "_") == module)


def _archive(files: dict[str, bytes]) -> Iterator[bytes]:
    parents = {str(it) for name in files for it in PurePosixPath(name).parents} - {"."}
    entries = [(name, stat.S_IFDIR, b"") for name in sorted({*parents, *_FOLDERS})]
    entries += [(name, stat.S_IFREG, content) for name, content in files.items()]
    for number, (name, kind, content) in enumerate([*entries, (_CPIO_END, 0, b"")], 1):
        fields = {
            "inode": number,
            "mode": kind | 0o755,
            **dict.fromkeys(("user", "group"), 0),
            "links": 1,
            "time": 0,
            "size": len(content),
            **dict.fromkeys(("major", "minor", "special_major", "special_minor"), 0),
            "name_size": len(name) + 1,
            "check": 0,
        }
        head = _CPIO_MAGIC + b"".join(b"%08x" % it for it in fields.values()) + f"{name}\0".encode()
        for part in (head, content):
            yield part
            yield bytes(-len(part) % 4)
