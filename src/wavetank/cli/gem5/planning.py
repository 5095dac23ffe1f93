"""Which kernels a gem5 command line times, and which checkpoint it makes or restores."""

from pathlib import Path

from wavetank.cli.gem5 import values
from wavetank.cli.gem5.parsing import CommandLine
from wavetank.config import GpuConfig
from wavetank.driver.protocol import SWITCH_RANGE
from wavetank.study.plan import Plan, Saving
from wavetank.study.selection import Selection


def plan_for(line: CommandLine, gpu: GpuConfig) -> Plan:
    script = line.script
    last = script.read("--exit-after-gpu-kernel", values.whole)
    selection = Selection(
        skip_until=script.read("--skip-until-gpu-kernel", values.whole) or None,
        exit_after=None if last == -1 else last,
        region=SWITCH_RANGE if "--fast-forward-pseudo-op" in script.given else None,
    )
    saving = restoring = None
    if folder := script["--checkpoint-dir"]:
        overwrite = "--overwrite-checkpoint" in line.simulator.given
        saving = Saving(Path(folder), overwrite=overwrite, ends_run=True)
    if folder := script["--restore-dir"]:
        from wavetank.study.checkpoint.file import Checkpoint
        from wavetank.study.checkpoint.gpu import check_target

        restoring = Checkpoint(folder)
        check_target(restoring, gpu)
    return Plan(selection, saving, restoring)
