"""What a guest is made of: QEMU, virtiofsd, Debian's kernel and BusyBox, in the user's cache."""

import fcntl
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from wavetank.debian.archive import LIBRARIES, LOADER, Archive, find_mirror, unpack
from wavetank.engine.code_cache import cache_directory
from wavetank.errors import WavetankError

SETUP_COMMAND = "wavetank setup-guest"

#: No stable release has a QEMU with vfio-user.
_SUITES = ("trixie", "trixie-backports")
_KERNEL = "linux-image-amd64"
#: It is written last, and holds the packages' names and versions.
_MANIFEST = "packages.txt"


@dataclass(frozen=True)
class Parts:
    """The programs bring their own C library, and so run on older releases too."""

    root: Path

    @property
    def qemu(self) -> list[str]:
        firmware = (self.root / "usr/share" / name for name in ("qemu", "seabios"))
        places = [word for folder in firmware for word in ("-L", str(folder))]
        return [*self._command("usr/bin/qemu-system-x86_64"), *places]

    @property
    def virtiofsd(self) -> list[str]:
        return self._command("usr/libexec/virtiofsd")

    @property
    def busybox(self) -> Path:
        return self.root / "usr/bin/busybox"

    @property
    def kernel(self) -> Path:
        for image in (self.root / "boot").glob("vmlinuz-*"):
            return image
        raise WavetankError(f"{self.root} has lost its kernel: run `{SETUP_COMMAND} --update`")

    @property
    def versions(self) -> str:
        qemu, linux = map(self._version_of, ("qemu-system-x86", "linux-image"))
        return f"QEMU {qemu.rpartition(':')[2]} and Linux {linux}"

    def _version_of(self, package: str) -> str:
        lines = (self.root / _MANIFEST).read_text().splitlines()
        return next((it.split()[1] for it in lines if it.startswith(package)), "unknown")

    def _command(self, program: str) -> list[str]:
        root = self.root
        return [str(root / LOADER), "--library-path", str(root / LIBRARIES), str(root / program)]


def _root() -> Path:
    return cache_directory().absolute() / "guest"


def installed_parts() -> Parts | None:
    return Parts(_root()) if (_root() / _MANIFEST).exists() else None


def require_parts() -> Parts:
    if parts := installed_parts():
        return parts
    raise WavetankError(
        f"--full-system needs QEMU and a kernel: run `{SETUP_COMMAND}` once, "
        f"which unpacks Debian's into {_root()}"
    )


def install_parts(mirror: str | None, *, update: bool) -> Parts:
    """Parts that are there already are replaced only with `update`, and once new ones have come."""
    root = _root()
    root.parent.mkdir(parents=True, exist_ok=True)
    with root.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not update and (parts := installed_parts()):
            return parts
        with tempfile.TemporaryDirectory(dir=root.parent) as state:
            archive = Archive(_SUITES, mirror or find_mirror(), Path(state))
            archive.download("qemu-system-x86", "virtiofsd")
            image, *_ = archive.dependencies(f"{_KERNEL}/{_SUITES[0]}")
            archive.download_alone(image, "busybox-static")
            if root.exists():
                (root / _MANIFEST).unlink(missing_ok=True)
                shutil.rmtree(root)
            unpack(archive.downloads, root)
            names = sorted(it.name.replace("%3a", ":").split("_") for it in archive.downloads)
        (root / _MANIFEST).write_text("".join(f"{it[0]} {it[1]}\n" for it in names))
    return Parts(root)
