"""A cache of compiled code saves time, and whatever state it is in does no harm."""

import os
import pwd
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import wavetank
from tests.support.assembly import Kernel, assemble
from wavetank.engine import code_cache, compiler
from wavetank.engine.code_cache import Entry, machine_code
from wavetank.ir.control import build, give
from wavetank.ir.types import u32

MODULE = build(lambda x: give(x * 3), u32, [u32])
KERNEL = Kernel(
    "triple",
    """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    v_mul_lo_u32 v0, v0, 3
    s_waitcnt 0
    global_store_dword v1, v0, s[4:5]
    """,
    "p",
)
#: Runs the kernel in the file that it is given, and says whether it had to compile anything.
RUN = """
import pathlib, sys, numpy, wavetank
gpu, words = wavetank.Gpu("mi210"), numpy.zeros(64, numpy.uint32)
gpu.launch(gpu.load(pathlib.Path(sys.argv[1]).read_bytes())["triple"], 1, 64, words)
assert words.tolist() == list(range(0, 192, 3))
print("compiled" if "wavetank.engine.compiler" in sys.modules else "cached", end="")
"""
NO_ROOM = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WAVETANK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_same_module_is_compiled_once(cache, monkeypatch):
    first = machine_code(MODULE, "handlers")
    monkeypatch.delattr(compiler, "compile_module")
    assert machine_code(MODULE, "handlers") == first


def test_another_module_gets_other_code(cache):
    other = build(lambda x: give(x * 5), u32, [u32])
    assert machine_code(MODULE, "handlers") != machine_code(other, "handlers")


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:-1], lambda d: d[:-1] + b"\xcc"])
def test_a_damaged_entry_is_replaced(cache, damage):
    code = machine_code(MODULE, "handlers")
    (entry,) = (cache / "handlers").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert machine_code(MODULE, "handlers") == code
    assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("a file, where the folder should be")
    assert machine_code(MODULE, "handlers") == compiler.compile_module(MODULE)


def test_an_entry_is_not_taken_for_another(cache):
    Entry("traces", b"one").write(b"first")
    (first,) = (cache / "traces").iterdir()
    Entry("traces", b"two").write(b"second")
    (second,) = set((cache / "traces").iterdir()) - {first}
    first.replace(second)
    assert Entry("traces", b"two").read() is None


@pytest.mark.timeout(60)
@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero")])
def test_what_is_no_plain_file_is_no_entry(cache, make):
    entry = Entry("traces", b"source")
    entry.write(b"content")
    (path,) = (cache / "traces").iterdir()
    path.unlink()
    make(path)
    assert entry.read() is None
    entry.write(b"content")
    assert list((cache / "traces").iterdir()) == [path]


@pytest.mark.parametrize(("umask", "mode"), [(0o002, 0o644), (0o077, 0o600)])
def test_others_may_read_an_entry_as_the_umask_says_and_never_write_it(cache, umask, mode):
    before = os.umask(umask)
    try:
        Entry("traces", b"source").write(b"content")
    finally:
        os.umask(before)
    assert [stat.S_IMODE(it.stat().st_mode) for it in (cache / "traces").iterdir()] == [mode]


def test_a_user_with_no_home_leaves_nothing_in_the_working_folder(tmp_path, monkeypatch):
    for name in ("WAVETANK_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: max(user.pw_uid for user in pwd.getpwall()) + 1)
    monkeypatch.chdir(tmp_path)
    assert machine_code(MODULE, "handlers") == compiler.compile_module(MODULE)
    assert not list(tmp_path.iterdir())


def test_trimming_keeps_the_entries_used_last_and_all_other_files(tmp_path):
    # Each name, with the times at which it was read and written.
    times = {"a" * 32: (5, 1), "b" * 32: (2, 2), "c" * 32: (0, 4), "." + "d" * 32: (3, 3)}
    for name, read_and_written in (times | {"notes": (0, 0)}).items():
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, read_and_written)
    code_cache.trim(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a" * 32, "c" * 32, "notes"]


def start_run(cache, program=RUN, **variables):
    """A process that needs routines, handlers and traces."""
    code_object = cache.with_name("kernel.hsaco")
    if not code_object.exists():
        code_object.write_bytes(assemble("gfx90a", KERNEL))
    variables |= {"WAVETANK_CACHE_DIR": str(cache), "WAVETANK_TRANSLATE": "always"}
    command = [sys.executable, "-B", "-c", program, code_object]
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)


def outcome(run):
    output, _ = run.communicate(timeout=240)
    assert run.returncode == 0
    return output


def contents(cache):
    return {path.relative_to(cache): path.read_bytes() for path in cache.glob("*/*")}


@pytest.fixture(scope="module")
def filled_at_once(tmp_path_factory):
    cache = tmp_path_factory.mktemp("shared") / "cache"
    assert "compiled" in list(map(outcome, [start_run(cache) for _ in range(3)]))
    return cache


@pytest.fixture
def filled(filled_at_once, cache):
    return shutil.copytree(filled_at_once, cache)


def test_runs_that_fill_one_cache_at_once_leave_it_whole(filled):
    assert {path.parts[0] for path in contents(filled)} == {
        "forms",
        "handlers",
        "routines",
        "traces",
    }
    assert not list(filled.glob("*/.*"))
    assert outcome(start_run(filled)) == "cached"


def damage_all(cache):
    for path in cache.glob("*/*"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0xFF
        path.write_bytes(content)


def test_a_run_mends_a_damaged_cache(filled):
    whole = contents(filled)
    damage_all(filled)
    assert outcome(start_run(filled)) == "compiled"
    assert contents(filled) == whole


def test_a_run_leaves_a_cache_alone_that_it_cannot_write(filled):
    """Modes would not stop root, and a limit on the size of files stops anyone."""
    damage_all(filled)
    damaged = contents(filled)
    assert outcome(start_run(filled, NO_ROOM + RUN)) == "compiled"
    assert contents(filled) == damaged


@pytest.mark.long
def test_another_version_of_wavetank_takes_only_what_is_kept_by_its_ir(filled, tmp_path):
    package = shutil.copytree(Path(wavetank.__file__).parent, tmp_path / "other" / "wavetank")
    assert outcome(start_run(filled, PYTHONPATH=str(package.parent))) == "cached"
    before = contents(filled)
    with open(package / "isa" / "targets.py", "a") as source:
        source.write("# A change.\n")
    assert outcome(start_run(filled, PYTHONPATH=str(package.parent))) == "compiled"
    assert {path.parts[0] for path in contents(filled).keys() - before} == {
        "forms",
        "routines",
        "traces",
    }


def test_nothing_is_stored_for_a_version_once_other_source_may_have_been_imported(tmp_path, cache):
    package = shutil.copytree(Path(wavetank.__file__).parent, tmp_path / "other" / "wavetank")
    program = f"""if True:
        from wavetank.engine.code_cache import VersionedEntry
        VersionedEntry("before", b"").write(b"code")
        with open({str(package / "isa" / "stops.py")!r}, "a") as source:
            source.write("# A change.")
        import wavetank.isa.stops
        VersionedEntry("after", b"").write(b"code")
    """
    outcome(start_run(cache, program, PYTHONPATH=str(package.parent)))
    assert [path.parts[0] for path in contents(cache)] == ["before"]


def test_a_translator_of_another_version_refuses_to_work():
    command = [sys.executable, "-m", "wavetank.engine.translator", "00" * 16]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (result.returncode, "has changed" in result.stderr) == (1, True)
