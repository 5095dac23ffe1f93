"""Fetches Debian's packages with a private apt, and lays their files out in a folder."""

import os
import platform
import shlex
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wavetank.errors import WavetankError

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = f"{LIBRARIES}/ld-linux-x86-64.so.2"


class SetupError(WavetankError):
    """The packages cannot be set up; the message says why."""


def run(*command: str | Path, folder: Path | None = None) -> str:
    """Return a command's output, which is shown only if it fails."""
    try:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise SetupError(f"{command[0]} is missing: this needs Debian's tools") from None
    if result.returncode:
        words = shlex.join(map(str, command))
        raise SetupError(f"{words} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def find_mirror() -> str:
    """Return the Debian mirror that the machine's own apt sources name."""
    query = ("apt-get", "indextargets", "--format", "$(REPO_URI)")
    codename = platform.freedesktop_os_release().get("VERSION_CODENAME")
    # Labels are known only once the package lists have been fetched.
    found = run(*query, "Label: Debian") or run(*query, "--no-release-info", f"Release: {codename}")
    if not found:
        raise SetupError("the machine's apt sources name no Debian mirror: give one with --mirror")
    return found.split()[0]


class Archive:
    """Some of Debian's suites, the preferred one last, with an apt state of their own."""

    def __init__(self, suites: Sequence[str], mirror: str, state: Path) -> None:
        if not KEYRING.exists():
            raise SetupError(
                f"Debian's packages cannot be verified without {KEYRING}: "
                "install the package debian-archive-keyring"
            )
        for name in ("lists/partial", "archives/partial", "empty"):
            (state / name).mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(
            "".join(f"deb [arch=amd64 signed-by={KEYRING}] {mirror} {it} main\n" for it in suites)
        )
        (state / "apt.conf").write_text(f"""
            Dir::Etc {{ SourceList "{state}/sources.list"; SourceParts "{state}/empty"; }};
            Dir::Etc {{ Preferences "{state}/status"; PreferencesParts "{state}/empty"; }};
            Dir::State "{state}"; Dir::State::status "{state}/status"; Dir::Cache "{state}";
            APT::Default-Release "{suites[-1]}";
            APT::Install-Recommends "false"; Acquire::Languages "none"; Acquire::Retries "3";
            #clear APT::Update;
            #clear DPkg;
        """)
        self._settings = ("--config-file", state / "apt.conf")
        self._folder = state / "archives"
        run("apt-get", *self._settings, "update", "--error-on=any")

    @property
    def downloads(self) -> list[Path]:
        return list(self._folder.glob("*.deb"))

    def download(self, *packages: str) -> None:
        """Fetch the packages, and all that they depend on."""
        run("apt-get", *self._settings, "--yes", "install", "--download-only", *packages)

    def download_alone(self, *packages: str) -> None:
        run("apt-get", *self._settings, "download", *packages, folder=self._folder)

    def dependencies(self, package: str) -> list[str]:
        lines = run("apt-cache", *self._settings, "show", package).splitlines()
        listed = next((line for line in lines if line.startswith("Depends:")), "")
        return [item.split()[0] for item in listed.partition(":")[2].split(",") if item]


def unpack(archives: list[Path], root: Path) -> None:
    """Lay the packages' files out under root, with links that stay inside it."""
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    largest_first = sorted(archives, key=lambda archive: -archive.stat().st_size)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda archive: run("dpkg-deb", "--extract", archive, root), largest_first))
    for link in [path for path in (root / "usr").rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(root / target.relative_to("/"))
