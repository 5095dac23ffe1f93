"""`wavetank inspect`, against the kernels' source and LLVM's tools."""

import json
import re

import pytest

from tests.support import binaries
from tests.support.assembly import Kernel, assemble
from tests.support.binaries import TILED
from tests.support.command import wavetank


@pytest.fixture(scope="module")
def program():
    return binaries.program("gfx900", "gfx908", "gfx1100")


def as_json(*arguments):
    return json.loads(wavetank("inspect", "--json", *arguments).stdout)


def test_text(program):
    text = wavetank("inspect", program).stdout
    assert text.startswith("targets: gfx1100, gfx900, gfx908\n")
    assert "gfx908, unit 0 (code object v5); occupancy on mi100" in text
    assert "gfx1100, unit 0 (code object v5); not a target that wavetank simulates" in text
    # Three groups of 20,000 bytes fit in 64 KiB, and each has two waves.
    assert len(re.findall(r" 20000 +\d+ +128 +6 +LDS +void tiled<5000>\(int\*\)\n", text)) == 2


def test_resources_agree_with_llvm():
    path = binaries.code_object("gfx90a")
    notes = binaries.tool("llvm-readelf-19", "--notes", path)
    [code_object] = as_json(path)["code_objects"]
    keys = {
        "name": "name",
        "vgprs": "vgpr_count",
        "agprs": "agpr_count",
        "sgprs": "sgpr_count",
        "vgpr_spills": "vgpr_spill_count",
        "lds_bytes": "group_segment_fixed_size",
        "scratch_bytes": "private_segment_fixed_size",
        "kernarg_bytes": "kernarg_segment_size",
        "max_group_size": "max_flat_workgroup_size",
    }
    for ours, theirs in keys.items():
        found = [str(kernel[ours]) for kernel in code_object["kernels"]]
        assert found == re.findall(rf"^  [ -] \.{theirs}: +(\S+)", notes, re.MULTILINE)


def test_narrowing(program):
    report = as_json(program, "--gpu", "vega64", "--kernel", "tiled<", "--group-size", "64")
    [code_object] = report["code_objects"]
    [kernel] = code_object["kernels"]
    assert (code_object["target"], kernel["name"]) == ("gfx900", TILED)
    assert kernel["occupancy"] == {"groups_per_cu": 3, "waves_per_cu": 3, "limiter": "LDS"}


def test_disassembly_agrees_with_llvm():
    path = binaries.code_object("gfx90a")
    [code_object] = as_json(path, "--disassemble")["code_objects"]
    assert set(code_object["disassembly"]) == {"scale", "spilled", TILED, "_Z5twicei"}
    dump = binaries.tool("llvm-objdump-19", "--disassemble-symbols=scale", path)
    # LLVM goes on through the padding after the kernel.
    code = dump[: dump.index("s_nop", dump.index("s_endpgm"))]
    lines = re.findall(r"^\t(.+?) *// (\w+):", code, re.MULTILINE)
    expected = [(int(address, 16), text) for text, address in lines]
    assert [(it["address"], it["text"]) for it in code_object["disassembly"]["scale"]] == expected
    listing = wavetank("inspect", path, "--disassemble", "--kernel", "scale").stdout
    assert listing.endswith("".join(f"{address:8x}  {text}\n" for address, text in expected))


def test_names_cannot_steer_the_terminal(tmp_path):
    path = tmp_path / "named"
    path.write_bytes(
        assemble("gfx900", Kernel("abcdefg", "")).replace(b"abcdefg", b"\x1b[b]\n\xc3\xa9")
    )
    assert wavetank("inspect", path).stdout.endswith("  \\x1b[b]\\n\\xe9\n")


def test_bad_files_get_one_line(program, tmp_path):
    files = {
        "truncated": (program.read_bytes()[:20_000], "truncated"),
        "text": (b"hello\n", "not a program"),
        "empty": (b"", "empty"),
    }
    cases = [("/bin/true", "no code for an AMD GPU"), (tmp_path, "not a regular file")]
    for name, (content, message) in files.items():
        (tmp_path / name).write_bytes(content)
        cases.append((tmp_path / name, message))
    for path, message in cases:
        result = wavetank("inspect", path, status=125)
        assert result.stdout == ""
        assert re.fullmatch(f"wavetank: {re.escape(str(path))}: .*{message}.*\n", result.stderr)


def test_bad_options(program):
    assert "not a regular expression" in wavetank("inspect", program, "--kernel=(", status=2).stderr
    refusal = wavetank("inspect", program, "--gpu=mi300x", status=125).stderr
    assert "no code for gfx942; there is code for gfx1100, gfx900, gfx908" in refusal
