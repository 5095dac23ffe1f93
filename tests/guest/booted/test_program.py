"""What passes through between the user and the guest's program, and how a run ends."""

import os
import pty
import shutil
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest

from tests.support import background, guests, hip, manual

WAITS = ("sh", "-c", "trap 'echo caught; exit 3' USR1; echo ready 0; while :; do sleep 1; done")


@pytest.fixture
def temporary(tmp_path_factory):
    return tmp_path_factory.mktemp("temporary")


def start(folder, temporary):
    environment = os.environ | {"TMPDIR": str(temporary)}
    return background.start(*WAITS, options=guests.OPTIONS, cwd=folder, env=environment)


def qemu_of(run):
    (pid,) = (it for it in run.members() if b"qemu-sys" in Path(f"/proc/{it}/cmdline").read_bytes())
    return pid


def left_in(folder):
    return sorted(path.name for path in folder.rglob("*"))


def test_arguments_environment_streams_and_status_pass_through(tmp_path):
    folder = tmp_path / "a folder's, odd name"
    folder.mkdir()
    script = 'printf "[%s]" "$@" "$GIVEN" "$PWD"; cat; echo to stderr >/dev/stderr; exit 7'
    words, text = ["", "two words", "é\n'"], "".join(f"line {n}\n" for n in range(200_000))
    keywords = {"input": text, "env": os.environ | {"GIVEN": "a=b"}, "status": 7}
    result = guests.run("sh", "-c", script, "sh", *words, folder=folder, **keywords)
    assert result.stdout == "".join(f"[{word}]" for word in (*words, "a=b", folder)) + text
    assert result.stderr == "to stderr\n"


def test_the_readmes_command(tmp_path):
    [command] = [line for line in manual.commands("README.md") if "--full-system" in line]
    shutil.copy(hip.compile_hip(hip.EXAMPLES / "square.hip"), tmp_path / "square")
    assert "PASSED" in manual.run([command.replace("-- ", "--no-kvm -- ")], tmp_path)


def test_bash_is_interactive_on_a_terminal(tmp_path):
    terminal, line = pty.openpty()
    termios.tcsetwinsize(terminal, (33, 111))
    before, seen = termios.tcgetattr(line), b""

    def expect(text):
        nonlocal seen
        while text not in seen:
            seen += os.read(terminal, 4096)
        seen = seen.partition(text)[2]

    command = hip.run_command("bash", "--norc", options=guests.OPTIONS)
    environment = os.environ | {"PS1": "prompt> ", "TERM": "dumb"}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, preexec_fn=lambda: os.login_tty(line)
    ) as process:
        try:
            expect(b"prompt> ")
            os.write(terminal, b"stty size; echo $((6 * 7)); sleep 1000\r")
            expect(b"33 111\r\n42\r\n")
            time.sleep(2)
            os.write(terminal, b"\x03")
            expect(b"prompt> ")
            os.write(terminal, b"exit $?\r")
            assert process.wait(60) == 128 + signal.SIGINT
        finally:
            process.kill()
    assert termios.tcgetattr(line) == before


def test_a_signal_reaches_the_program(tmp_path, temporary):
    with start(tmp_path, temporary) as run:
        run.until_ready()
        run.process.send_signal(signal.SIGUSR1)
        assert run.process.stdout.read() == "caught\n"
        assert run.ending() == (3, "")


@pytest.mark.parametrize("victim", ["wavetank", "qemu"])
def test_killing_leaves_no_process_or_file(tmp_path, temporary, victim):
    with start(tmp_path, temporary) as run:
        run.until_ready()
        assert len(run.members()) == 4
        os.kill(run.process.pid if victim == "wavetank" else qemu_of(run), signal.SIGKILL)
        status, errors = run.ending()
    if victim == "qemu":
        assert status == 125
        assert "QEMU was ended by SIGKILL" in errors
    assert left_in(temporary) == []
    results = ["config.toml", "guest.log", "kernels.csv", "run.json", "wavetank-out"]
    assert left_in(tmp_path) == results


def test_a_signal_ends_the_boot(tmp_path, temporary):
    with start(tmp_path, temporary) as run:
        while len(run.members()) < 4:
            time.sleep(0.1)
        run.process.terminate()
        assert run.ending() == (-signal.SIGTERM, "")


def test_a_panic_is_an_error_with_the_end_of_the_log(tmp_path):
    errors = guests.run(
        "sh", "-c", "echo c >/proc/sysrq-trigger", folder=tmp_path, status=125
    ).stderr
    assert errors.startswith("wavetank: the guest's kernel has panicked")
    assert "sysrq triggered crash" in errors


def test_a_driver_that_does_not_bind_is_an_error_with_the_end_of_the_log(tmp_path):
    options = ["--kernel-args", "amdgpu.fw_load_type=-1"]
    errors = guests.run("true", folder=tmp_path, options=options, status=125).stderr
    assert errors.startswith("wavetank: the guest cannot start: amdgpu has not bound the GPU")
    assert "psp" in errors


def test_a_kernel_that_never_boots_is_an_error(tmp_path):
    """It has the header of Linux's boot protocol, and an endless loop for code."""
    image = bytearray(8192)
    struct.pack_into("<B12xH2s4sH6xH", image, 0x1F1, 4, 0xAA55, b"\xeb\xfe", b"HdrS", 0x202, 0x100)
    image[0x300:0x304] = b"0.1\0"
    (tmp_path / "vmlinuz").write_bytes(image)
    options = ["--kernel", "vmlinuz", "--boot-timeout", "10"]
    errors = guests.run("true", folder=tmp_path, options=options, status=125).stderr
    assert errors.startswith("wavetank: the guest does not boot")
