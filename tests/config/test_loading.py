"""Settings and GPU files: what they mean, and how the wrong ones are refused."""

import re

import pytest

from wavetank.config import load_gpu, parse_settings, preset_names, to_toml
from wavetank.errors import UsageError

SMALL = 'name = "Zoë\'s\u00a0GPU"\ntarget = "gfx908"\n[cu]\ncount = 20\n[l2]\nsize = "2MiB"\n'


@pytest.fixture
def gpu_file(tmp_path):
    def write(content):
        path = tmp_path / "mine.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("cu.count=20", 20),
        ("cu.count=020", 20),
        (" cu.count = 20 ", 20),
        ("l1.size=32KiB", 32_768),
        ("l1.size=32 kib", 32_768),
        ("l1.size=65536", 65_536),
        ("l1.size=16kB", 16_384),
        ("l1.size=16\u00a0KiB", 16_384),
        ("l2.size=4M", 4_194_304),
        ("memory.capacity=64 GB", 68_719_476_736),
        ("cu.clock_mhz=1.7GHz", 1700),
        ("cu.clock_mhz=1700 MHz", 1700),
        ("command.start_ns=2.5\u00b5s", 2500),
        ("l2.latency=90 cycles", 90),
        ("cu.count=20.0", 20),
        ("memory.integrated=on", True),
        ("l2.size=4MiB", 4_194_304),
        ("memory.capacity=1.5GiB", 1_610_612_736),
        ("l3.size=0", 0),
        ("pci.device_id=0x740C", 29_708),
        ("memory.integrated=True", True),
    ],
)
def test_setting(assignment, value):
    key = assignment.partition("=")[0].strip()
    group, member = key.split(".")
    gpu = load_gpu("mi300x", parse_settings([assignment]))
    assert getattr(getattr(gpu, group), member) == value


def test_the_later_setting_holds():
    assert parse_settings(["cu.count=1", "cu.count=2"]) == {"cu.count": 2}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("cu.cuont=20", "did you mean cu.count?"),
        ("CU.COUNT=20", "did you mean cu.count?"),
        ("l2.sz=1MiB", "did you mean l2.size?"),
        ("mem.capacity=1GiB", "did you mean memory.capacity?"),
        ("cu.count", "KEY=VALUE"),
        ("cu.count=", "whole number from 1 to 1024"),
        ("cu.count=0", "whole number from 1 to 1024"),
        ("cu.count=-4", "whole number from 1 to 1024"),
        ("cu.count=2.5", "whole number"),
        ("cu.count=1,024", "whole number"),
        ("l1.size=32kHz", "must be a size"),
        ("cu.count=2k", "whole number"),
        ("cu.clock_mhz=1.7", "whole number from 1 to 10000 (MHz)"),
        ("cu.clock_mhz=1,7GHz", "whole number from 1 to 10000 (MHz)"),
        ("cu.clock_mhz=1.7005GHz", "whole number from 1 to 10000 (MHz)"),
        ("cu.clock_mhz=5ns", "(MHz)"),
        ("cu.clock=1.7GHz", "did you mean cu.clock_mhz?"),
        ("l2.size=1,5MiB", "must be a size"),
        ("l1.size=32", "from 1KiB to 16MiB"),
        ("l1.size=1.3KiB", "multiple of 1KiB"),
        ("l1.line_size=96", "power of two"),
        ("lds.size=128KiB", "from 1KiB to 64KiB"),
        ("memory.integrated=maybe", "true or false"),
        ("target=gfx942", "choose the GPU gfx942"),
        ("name=two\nlines", "one line"),
    ],
)
def test_bad_setting(assignment, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        parse_settings([assignment])


@pytest.mark.parametrize(
    ("settings", "least"),
    [({}, "4KiB"), ({"l2.banks": 16}, "2KiB"), ({"l1.line_size": 256}, "8KiB")],
)
def test_an_l2_needs_a_line_for_each_bank(settings, least):
    with pytest.raises(UsageError, match=f"l2.size cannot be 1KiB.* at least {least}"):
        load_gpu("mi210", settings | {"l2.size": "1KiB"})
    load_gpu("mi210", settings | {"l2.size": least})


@pytest.mark.parametrize("value", [True, None, [20], float("nan"), float("inf"), 2.5])
def test_a_count_from_python_must_be_a_whole_number(value):
    with pytest.raises(UsageError, match="whole number"):
        load_gpu("mi210", {"cu.count": value})


@pytest.mark.parametrize(
    ("name", "suggestion"),
    [("mi3000x", "mi300x"), ("radeon7", "radeon-vii"), ("gfx90A0", "gfx90a")],
)
def test_unknown_gpu(name, suggestion):
    with pytest.raises(UsageError, match=rf"did you mean {suggestion}\?"):
        load_gpu(name)


@pytest.mark.parametrize(
    ("name", "preset"),
    [
        ("MI300X", "mi300x"),
        ("AMD Instinct MI-210", "mi210"),
        ("Radeon VII", "radeon-vii"),
        ("Radeon RX Vega 64", "vega64"),
    ],
)
def test_a_product_names_its_preset(name, preset):
    assert load_gpu(name).name == preset


@pytest.mark.parametrize("name", preset_names())
def test_a_written_gpu_reads_back(name, gpu_file):
    gpu = load_gpu(name, {"l2.size": "1.5MiB", "name": 'a "quoted" \\ name 👩\u200d🔬'})
    assert load_gpu(gpu_file(to_toml(gpu))) == gpu


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_changes_its_targets_preset(encoding, newline, gpu_file):
    path = gpu_file(SMALL.replace("\n", newline).encode(encoding))
    gpu = load_gpu(path, {"cu.count": 30})
    assert (gpu.name, gpu.cu.count, gpu.l2.size) == ("Zoë's\u00a0GPU", 30, 2_097_152)
    assert gpu.pci.device_id == 0x738C


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no target"),
        ('target = "gfx9042"', "did you mean gfx942?"),
        ('target = "gfx900"\n[cu]\ncont = 4', "did you mean cu.count?"),
        ('target = "gfx900"\ncu.count = 4\n"cu.count" = 5', "cu.count is given twice"),
        ('target = "gfx900"\nl2.size = 4MiB', "line 2, column 12): 'l2.size = 4MiB'"),
        ('target =\u00a0"gfx900"', r"""'target =\xa0"gfx900"'"""),
        ("target = gfx900\n", "go in quotes"),
        (SMALL.encode("latin-1"), "not UTF-8"),
        ('target = "gfx900"'.encode("utf-16-le"), "not UTF-8"),
        pytest.param("a." * 100_000 + "a = 1", "nested too deeply", id="deep key"),
        pytest.param("a = " + "[" * 100_000, "nested too deeply", id="deep list"),
        pytest.param("cu.count = 0x" + "f" * 9000, "whole number from 1", id="long number"),
        pytest.param("#" * 2_000_000, "too large", id="huge"),
    ],
)
def test_bad_file(content, message, gpu_file):
    path = gpu_file(content)
    with pytest.raises(UsageError, match=re.escape(message)) as refusal:
        load_gpu(path)
    assert str(refusal.value).startswith(f"{path}: ")


def test_missing_file(tmp_path):
    with pytest.raises(UsageError, match=r"absent\.toml: No such file"):
        load_gpu(tmp_path / "absent.toml")


def test_a_policy_is_found_from_its_gpu_file_and_a_setting_from_here(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    for folder in (tmp_path, tmp_path / "study"):
        (folder / "mine.py").touch()
    (tmp_path / "study/gpu.toml").write_text('target = "gfx90a"\nl1.replacement = "mine.py"')
    monkeypatch.chdir(tmp_path)
    gpu = load_gpu("study/gpu.toml", {"l2.replacement": "mine.py"})
    assert gpu.l1.replacement == str(tmp_path / "study/mine.py")
    assert gpu.l2.replacement == str(tmp_path / "mine.py")
    (tmp_path / "study/mine.py").unlink()
    with pytest.raises(UsageError, match=r"there is no file .*/study/mine\.py"):
        load_gpu("study/gpu.toml")
