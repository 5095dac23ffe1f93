"""Measures what the pager adds to a launch."""

from pathlib import Path

from bench.report import Goal, figure
from tests.support import hip
from wavetank.driver.simulation import Managed


def report(target: str) -> None:
    source = Path(__file__).with_name("paged_launches.hip")
    program = hip.compile_hip(source, targets=[target], flags=["-ldl"])
    for policy in (it for it in Managed if it.needs_pager):
        ratios = hip.run(program, gpu=target, options=["--managed", policy]).stdout.split()
        for manner, ratio in zip(("queued", "each awaited"), ratios, strict=True):
            figure(f"launches under {policy}, {manner}", float(ratio), "x", Goal.at_most(1.1))
