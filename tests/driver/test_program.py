"""`wavetank run` is transparent to its program, and says why it cannot start one."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import wavetank
from tests.support import background, hip


def test_arguments_input_output_and_exit_status_pass_through():
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 42'
    command = hip.run_command("sh", "-c", script, "sh", "--gpu", "", "a b", "-h")
    result = subprocess.run(command, input=b"\xff\x00in", capture_output=True)
    assert (result.returncode, result.stderr) == (42, b"oops\n")
    assert result.stdout == b"\xff\x00in[--gpu][][a b][-h]"


def test_the_program_inherits_descriptors_signal_state_and_limits_and_nothing_more():
    script = "grep -E 'SigBlk|SigIgn' /proc/self/status; ulimit -n; ls /proc/self/fd"
    with open(os.devnull) as extra:
        plain, under_wavetank = (
            subprocess.check_output(["nohup", *command], pass_fds=[extra.fileno()])
            for command in (["sh", "-c", script], hip.run_command("sh", "-c", script))
        )
    assert under_wavetank == plain


def test_the_environment_gains_only_what_the_shim_needs():
    given = {"PATH": os.defpath, "ODD": "a=b \udcff", "LD_PRELOAD": "libm.so.6"}
    output = subprocess.check_output(hip.run_command("env"), env=given)
    seen = dict(line.split("=", 1) for line in os.fsdecode(output).splitlines())
    assert seen["ODD"] == given["ODD"]
    assert seen["LD_PRELOAD"].startswith("libm.so.6:/")
    assert seen.keys() - given.keys() == {
        "ASAN_OPTIONS",
        "HSA_TOOLS_LIB",
        "HSA_TOOLS_ROCPROFILER_V1_TOOLS",
        "HSA_USERPTR_FOR_PAGED_MEM",
        "WAVETANK_MODE",
        "WAVETANK_SOCKET",
    }


def test_standard_streams_may_be_closed():
    command = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *hip.run_command("sh", "-c", "exit 4")]
    assert subprocess.run(command).returncode == 4


@pytest.mark.parametrize(("limit", "status"), [("-Sf", 0), ("-f", 125)])
def test_only_a_hard_limit_on_file_sizes_is_in_the_way(limit, status):
    command = ["sh", "-c", f'ulimit {limit} 1000; "$@"', "sh", *hip.run_command("rocminfo")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "raise `ulimit -Hf`" in result.stderr) == (status, bool(status))


def test_a_library_that_was_preloaded_before_still_works(cases):
    source = hip.source_file(
        "counting.c",
        "#include <dlfcn.h>\n#include <stdio.h>\n"
        "static int calls;\n"
        "int ioctl(int descriptor, long command, void *argument) {\n"
        '    if (!calls++) puts("preloaded");\n'
        '    __typeof__(ioctl) *next = dlsym(RTLD_NEXT, "ioctl");\n'
        "    return next(descriptor, command, argument);\n"
        "}\n",
    )
    library = hip.build("gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", source)
    result = hip.run("sh", "-c", f"{cases} computes", environment={"LD_PRELOAD": str(library)})
    assert "preloaded\nPASSED computes\n" in result.stdout


def test_a_home_that_cannot_be_written_and_a_program_with_spaces_in_its_path(cases, tmp_path):
    program = shutil.copy(cases.path, tmp_path / "my program")
    # Not even root can make a folder here.
    homeless = {"HOME": "/proc/self", "XDG_CACHE_HOME": "", "WAVETANK_CACHE_DIR": ""}
    result = hip.run(program, "computes", environment=homeless)
    assert (result.stdout, result.stderr) == ("PASSED computes\n", "")


def test_a_program_with_address_sanitizer_starts():
    source = hip.source_file("sanitized.c", "int main(void) { return 7; }\n")
    hip.run(hip.build("gcc", "-fsanitize=address", source), status=7)


def test_wavetank_works_from_a_folder_that_the_loader_cannot_name(tmp_path):
    shutil.copytree(Path(wavetank.__file__).parent, tmp_path / "my tools" / "wavetank")
    environment = {"PYTHONPATH": str(tmp_path / "my tools")}
    result = hip.run("sh", "-c", "test -c /dev/kfd && echo $LD_PRELOAD", environment=environment)
    assert result.stdout.startswith("/proc/")


@pytest.mark.parametrize("name", ["HUP", "USR1", "TERM"])
def test_a_program_can_catch_a_signal_and_go_on(name):
    script = f"trap 'echo ready 1' {name}; echo ready 0; until read line; do :; done; exit 5"
    with background.start("sh", "-c", script) as run:
        run.until_ready()
        run.process.send_signal(signal.Signals[f"SIG{name}"])
        assert run.until_ready() == 1
        time.sleep(2 if name == "TERM" else 0)  # Twice the grace that a running kernel gets.
        run.tell()
        assert run.ending() == (5, "")


class Terminal:
    def __init__(self, *program):
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            command = hip.run_command(*program)
            os.execve(command[0], command, {**os.environ, "PS1": "prompt> ", "TERM": "dumb"})
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self.master)

    def type(self, text):
        os.write(self.master, text.encode())

    def read_up_to(self, text):
        while text.encode() not in self.unread:
            self.unread += os.read(self.master, 4096)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def exit_status(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def test_control_c_reaches_the_program_once():
    script = (
        "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print('ready')\n"
        "senders = [signal.sigwaitinfo([2]), signal.sigtimedwait([2], 1.5)]\n"
        "print([sender and sender.si_pid for sender in senders], 'sent')"
    )
    with Terminal(sys.executable, "-c", script) as terminal:
        terminal.read_up_to("ready")
        terminal.type("\x03")
        assert terminal.read_up_to(" sent").endswith("[0, None]")
        assert terminal.exit_status() == 0


def test_an_interactive_shell_runs_and_interrupts_gpu_programs(cases):
    with Terminal("bash", "--norc") as terminal:
        terminal.read_up_to("prompt> ")
        terminal.type(f"{cases} waits_for_ever\n")
        terminal.read_up_to("ready")
        terminal.type("\x03")
        terminal.read_up_to("prompt> ")
        terminal.type(f"echo status $?; {cases} computes; exit 9\n")
        assert "status 130" in terminal.read_up_to("PASSED computes")
        assert terminal.exit_status() == 9


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("no-such-program", "it is not on PATH"),
        ("./missing", "no such file"),
        ("text", "write ./text"),
        ("./text", "chmod +x"),
        ("./folder", "it is a directory"),
        ("./garbage", "has no #! line"),
        ("./script", "interpreter or dynamic loader is missing"),
    ],
)
def test_a_program_that_cannot_start_gets_one_line(tmp_path, monkeypatch, name, advice):
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    Path("text").write_text("")
    for file, content in {"garbage": "\x01\x02", "script": "#!/no/such/shell\n"}.items():
        Path(file).write_text(content)
        Path(file).chmod(0o755)
    (line,) = hip.run(name, status=125).stderr.splitlines()
    assert line.startswith("wavetank: cannot ") and name in line and advice in line


def test_a_program_whose_rocm_is_missing_is_told_how_to_get_it(cases, tmp_path):
    program = tmp_path / "program"
    program.write_bytes(cases.path.read_bytes().replace(b"libamdhip64.so.5", b"libamdhip64.so.0"))
    program.chmod(0o755)
    errors = hip.run(program, status=125).stderr
    assert "needs ROCm's libamdhip64.so.0" in errors and "apt" in errors


SCHEDULER = hip.EXAMPLES / "policies" / "highest_slot_first.py"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gpu", "mi21"], "mi210"),
        (["--set", "cu.cuont=4"], "cu.count"),
        (["--set", "cu.count=0"], "cu.count"),
        (["--set", "cu.count=1", "--set", "cu.simds=3"], "at least 4 SIMDs"),
        (["--set", "memory.capacity=2TiB"], "at most 1TiB"),
        (["--mode", "timing", "--set", f"l2.replacement={SCHEDULER}"], "define the function"),
        (["--gpu-count", "0"], "--gpu-count"),
        (["--threads", "0"], "--threads"),
    ],
)
def test_a_bad_option_is_refused_before_anything_starts(tmp_path, options, message):
    options = [*options, "-d", tmp_path / "results"]
    result = hip.run("touch", tmp_path / "started", options=options, status=2)
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == []
