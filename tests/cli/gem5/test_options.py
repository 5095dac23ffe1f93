"""From gem5's options to parameters, notes and refusals."""

import re
from contextlib import suppress

import pytest

from wavetank.cli.gem5.machine import settings_for
from wavetank.cli.gem5.option import Used
from wavetank.cli.gem5.parsing import parse
from wavetank.cli.gem5.scripts import SCRIPTS
from wavetank.config import load_gpu
from wavetank.errors import UsageError

PRESET = load_gpu("mi210")


def settings(text):
    return settings_for(parse(text.split()), PRESET)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("apu_se.py", {"cu.count": 4, "cu.clock_mhz": 1000, "l2.size": 2**18, "l2.banks": 1}),
        ("apu_se.py", {"memory.integrated": True, "memory.clock_mhz": 800, "memory.bus_bits": 64}),
        ("a/b/mi200.py", {"cu.count": 4, "memory.integrated": False, "memory.capacity": 2**34}),
        ("mi300.py", {"cu.count": 40, "cu.per_die": 0, "memory.bus_bits": 128}),
        ("mi300.py -u 8", {"cu.count": 8}),
        ("apu_se.py -u20 -u=21", {"cu.count": 21}),
        ("apu_se.py --num-comp 20 --dgpu", {"cu.count": 20, "memory.integrated": False}),
        ("--set cu.count=3 --set l3.size=0 apu_se.py -u 8", {"cu.count": 3, "l3.size": 0}),
        ("apu_se.py --tcc-size=4MB --tcp-size=32KiB", {"l2.size": 2**22, "l1.size": 2**15}),
        ("apu_se.py --sqc-size=8kB", {"instruction_cache.size": 8192, "scalar_cache.size": 8192}),
        ("apu_se.py --gpu-clock=1.5GHz", {"cu.clock_mhz": 1500}),
        ("apu_se.py --gpu-clock=500ps", {"cu.clock_mhz": 2000}),
        ("apu_se.py --CUExecPolicy=ROUND-ROBIN", {"cu.scheduler": "round-robin"}),
        ("apu_se.py --tcc-rp=FIFORP", {"l2.replacement": "fifo"}),
        (
            "apu_se.py --mem-type=HBM_2000_4H_1x64 --num-dirs=16",
            {"memory.clock_mhz": 1000, "memory.bus_bits": 1024, "memory.channels": 16},
        ),
        (
            "apu_se.py --TCC_latency=26 --tcc-tag-access-latency=1",
            {"l2.latency": PRESET.l2.latency + 10 - 1},
        ),
    ],
)
def test_parameters(text, expected):
    found = settings(text)
    assert {key: found[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-d out", "no script was named"),
        ("se.py", "cannot stand in for se.py; the scripts are apu_se.py"),
        ("apu_se.py --num-compute-unit5=4", "did you mean --num-compute-units?"),
        ("apu_se.py --tcc-s", "--tcc-size requires argument"),
        ("apu_se.py --num-c=4", "it could be --num-compute-units, --num-cp, --num-cpus"),
        ("apu_se.py --app x", "--app not recognized"),
        ("apu_se.py -c x y", "unexpected 'y'"),
        ("apu_se.py -u many", "--num-compute-units cannot be 'many'"),
        ("apu_se.py -u 0", "with --num-compute-units=0, cu.count would be 0: it must be"),
        ("apu_se.py --gpu-clock=0GHz", "--gpu-clock cannot be '0GHz'"),
        ("apu_se.py --tcp-size=big", "such as 16kB"),
        ("apu_se.py --tcp-rp=LFURP", "wavetank has LRURP, FIFORP, RandomRP"),
        ("apu_se.py --mem-type=SimpleMemory", "it must name a DDR or HBM"),
        ("apu_se.py --wf-size=32", "--wf-size can only be 64"),
        ("apu_se.py --noL1", "--noL1 is not supported"),
        ("mi200.py --exit-at-gpu-task=8", "chosen by the numbers of its kernels"),
        ("mi300.py -r 1 --checkpoint-at-end", "`--restore-dir`\n  --checkpoint-at-end"),
        ("--pdb apu_se.py", "--pdb is not supported"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        settings(text)


def test_ignored_options_are_named_in_full():
    line = parse(["-q", "mi200.py", "--disk-im=x", "--kernel", "y", "--wf-size=64", "-u", "8"])
    named = [note.partition(":")[0] for note in line.notes()]
    assert named == ["ignoring --quiet", "ignoring --disk-image, --kernel", "ignoring --wf-size"]


@pytest.mark.parametrize("script", ["apu_se.py", "mi200.py"])
def test_no_option_is_dropped_silently(script):
    """Those that the command reads by name have tests of their own."""
    options, plain = SCRIPTS[script].options, settings(script)
    assert len({option.name for option in options}) == len(options)
    for option in options:
        if not isinstance(option.treatment, Used):
            text = f"{script} {option.name}{'=128' * option.takes_value}"
            with suppress(UsageError):
                assert settings(text) != plain or option.name in "".join(
                    parse(text.split()).notes()
                )
