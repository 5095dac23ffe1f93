"""Starts QEMU and its file servers. They die with wavetank, and no socket or file has a name."""

import json
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from wavetank.driver import linux
from wavetank.guest.card.memory import MemoryFile
from wavetank.guest.parts import Parts

#: The GPU is on the root bus, since the driver finds PCIe atomics behind no root port of QEMU's.
GPU_SLOT = 8
#: The longest that QEMU can be told to wait for the GPU, in milliseconds.
_PATIENCE = (1 << 31) - 1
_EXIT_SECONDS = 5
#: Under a hypervisor the driver would call the power processor, which there is not. And ROCm's
#: addresses must fit the GPU's 48 bits.
_HIDDEN = ("hypervisor", "la57")
#: Features that make software copy and clear memory byte by byte, or switch protections often.
_SLOW_TO_EMULATE = ("erms", "fsrm", "fsrs", "fsrc", "fzrm", "smap", "pku", "pks")


@dataclass
class Board:
    """The virtual machine, as far as a checkpoint must find it the same."""

    cpus: int
    memory_gib: int
    kvm: bool
    #: With a version, so that a later QEMU makes the same.
    machine: str = "pc-q35-10.1"


@dataclass(frozen=True)
class Boot:
    kernel: Path
    command_line: str
    initramfs: Iterable[bytes]


class Qemu:
    """Without `boot` it waits for a saved state, which is to be in `state`."""

    def __init__(self, parts: Parts, board: Board, ram: MemoryFile, boot: Boot | None) -> None:
        self._parts = parts
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        with ExitStack() as self._held, ExitStack() as self._lent:
            self._inherited = [ram.descriptor]
            self._complaints = self._file("complaints")
            #: For what QEMU migrates.
            self.state = self._file("state")
            self._inherited.append(self.state)
            self._held.callback(self._stop)
            self.gpu, gpu_path = self._listen()
            self._held.enter_context(self.gpu)
            self.console, console = self._pair("console")
            self.monitor, monitor = self._pair("monitor")
            self.channel, channel = self._pair("channel")
            arguments = [
                *_machine(board, ram),
                *(*console, "-serial", "chardev:console"),
                *(*monitor, "-mon", "chardev=monitor,mode=control"),
                *(*channel, "-device", "virtio-serial-pci"),
                *("-device", "virtserialport,chardev=channel"),
                *self._share("host", "/", "--readonly"),
                *self._share("work", os.getcwd()),
                *("-device", json.dumps(_gpu(gpu_path))),
                *self._boot(boot),
            ]
            self._start("QEMU", [*parts.qemu, *arguments], self._inherited)
            self._held = self._held.pop_all()

    def close(self) -> None:
        self._held.close()

    def file_servers(self) -> list[int]:
        """For each, a descriptor that is readable once it has ended."""
        servers = (child for name, child in self._children.items() if name != "QEMU")
        descriptors = [linux.open_process(server.pid) for server in servers]
        for descriptor in descriptors:
            self._held.callback(os.close, descriptor)
        return descriptors

    def obituary(self) -> str | None:
        """Why it has ended, unless the guest has ended it."""
        try:
            status = self._children["QEMU"].wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            status = None
        said = os.pread(self._complaints, 1 << 16, 0).decode(errors="replace").strip()
        if status == 0 and not said:
            return None
        if status is None:
            ending = "has lost a virtiofsd, which serves it the host's files"
        elif status < 0:
            ending = f"was ended by {signal.Signals(-status).name}"
        else:
            ending = f"has exited with status {status}"
        return f"QEMU {ending}:\n{said}" if said else f"QEMU {ending}"

    def _stop(self) -> None:
        for child in reversed(self._children.values()):
            child.kill()
            child.wait()

    def _file(self, name: str) -> int:
        descriptor = linux.memory_file(f"wavetank-{name}")
        self._held.callback(os.close, descriptor)
        return descriptor

    def _listen(self) -> tuple[socket.socket, str]:
        """A socket that has lost its name, and a path by which QEMU still reaches it."""
        listener = socket.socket(socket.AF_UNIX)
        with tempfile.TemporaryDirectory() as name:
            # A socket's path must be short, and the temporary folder's may not be.
            folder = os.open(name, os.O_PATH)
            self._lent.callback(os.close, folder)
            listener.bind(path := f"/proc/self/fd/{folder}/socket")
            handle = os.open(path, os.O_PATH)
        self._lent.callback(os.close, handle)
        self._inherited.append(handle)
        listener.listen()
        return listener, f"/proc/self/fd/{handle}"

    def _pair(self, name: str) -> tuple[socket.socket, list[str]]:
        ours, theirs = socket.socketpair()
        self._inherited.append(self._lent.enter_context(theirs).fileno())
        arguments = ["-chardev", f"socket,id={name},fd={theirs.fileno()}"]
        return self._held.enter_context(ours), arguments

    def _share(self, tag: str, folder: str, *options: str) -> list[str]:
        listener, path = self._listen()
        with listener:
            command = [
                *self._parts.virtiofsd,
                f"--fd={listener.fileno()}",
                f"--shared-dir={folder}",
                # Its sandboxes need privileges. It can do only what the user can.
                "--sandbox=none",
                "--seccomp=none",
                "--migration-on-error=guest-error",
                "--log-level=error",
                *options,
            ]
            self._start(tag, command, [listener.fileno()])
        chardev = f"socket,id={tag},path={path}"
        device = f"vhost-user-fs-pci,chardev={tag},tag={tag}"
        return ["-chardev", chardev, "-device", device]

    def _boot(self, boot: Boot | None) -> list[str]:
        if boot is None:
            # A kernel brings an option ROM with it, which the saved state has too.
            return ["-kernel", str(self._parts.kernel), "-incoming", "defer", "-S"]
        descriptor = linux.memory_file("wavetank-initramfs")
        self._inherited.append(descriptor)
        file = self._lent.enter_context(open(descriptor, "wb"))  # noqa: SIM115
        file.writelines(boot.initramfs)
        file.flush()
        initramfs = f"/proc/self/fd/{descriptor}"
        return ["-kernel", str(boot.kernel), "-initrd", initramfs, "-append", boot.command_line]

    def _start(self, name: str, command: Sequence[str], descriptors: Sequence[int]) -> None:
        self._children[name] = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=self._complaints,
            stderr=self._complaints,
            # What is preloaded for the program is no concern of theirs.
            env={},
            pass_fds=descriptors,
            # The terminal's signals are for the program.
            process_group=0,
            preexec_fn=linux.child_preparation(()),
        )


def _machine(board: Board, ram: MemoryFile) -> list[str]:
    backend = f"memory-backend-file,id=ram,mem-path=/proc/self/fd/{ram.descriptor},share=on"
    hidden = _HIDDEN if board.kvm else (*_HIDDEN, *_SLOW_TO_EMULATE)
    return [
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"),
        *("-machine", f"{board.machine},memory-backend=ram,sata=off,smm=off,vmport=off"),
        *("-object", f"{backend},size={ram.size}"),
        *(("-accel", "kvm") if board.kvm else ()),
        *("-accel", "tcg,thread=multi"),
        *("-cpu", ",".join(("max", *(f"{feature}=off" for feature in hidden)))),
        # With room for just one processor, emulated atomics would not be atomic to the GPU.
        *("-smp", f"{board.cpus},maxcpus={max(board.cpus, 2)}"),
    ]


def _gpu(path: str) -> dict[str, object]:
    return {
        "driver": "vfio-user-pci",
        "socket": {"type": "unix", "path": path},
        "addr": f"{GPU_SLOT:x}",
        "rombar": 1,
        "x-msg-timeout": _PATIENCE,
    }
