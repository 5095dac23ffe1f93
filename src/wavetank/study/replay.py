"""Runs a checkpoint's recording, with neither the program nor ROCm."""

import re
from collections.abc import Callable, Sequence

from wavetank.binary.reading import printable
from wavetank.config import GpuConfig
from wavetank.device.events import EventStream
from wavetank.device.failures import Failure, RunEnded
from wavetank.errors import WavetankError
from wavetank.messages import say
from wavetank.plurals import plural
from wavetank.study.checkpoint.file import Checkpoint
from wavetank.study.checkpoint.records import Launch, Step
from wavetank.study.selection import Selection

_MOST_NAMED = 5


def check_replay(checkpoint: Checkpoint, selection: Selection) -> None:
    """Raise if the kernels that are asked for cannot be replayed."""
    index, launches = checkpoint.index, _numbered(checkpoint)
    selection.check_start(index.number)
    if not launches:
        raise WavetankError(
            f"the checkpoint {checkpoint.name} has no kernels to replay: its run ended there, and "
            "it is for --restore-dir"
        )
    for number, launch in launches.items():
        name = printable(index.recording.names[launch.name])
        is_chosen = selection.spans(number) and re.search(selection.kernel_regex or "", name)
        if launch.talks and is_chosen:
            raise WavetankError(
                f"kernel {number}, {name}, cannot be replayed: it talks to the program while it "
                "runs, as printf and malloc do. Use --restore-dir, or leave it out with "
                "--skip-until-gpu-kernel, --exit-after-gpu-kernel or --kernel-regex"
            )


def replay(
    checkpoint: Checkpoint,
    gpu: GpuConfig,
    selection: Selection,
    listeners: Sequence[Callable[[EventStream], None]],
    *,
    timing: bool,
    threads: int | None,
) -> None:
    from wavetank.study.checkpoint.caches import load_caches
    from wavetank.study.checkpoint.playback import Playback
    from wavetank.study.machine.rig import Rig

    index = checkpoint.index
    gpus, playback = [gpu] * index.gpu_count, Playback(index.recording, checkpoint.read)
    rig = Rig(
        gpus, selection, timing=timing, threads=threads, witnessed=True, first_kernel=index.number
    )
    with rig.machine:
        for listen in listeners:
            listen(rig.machine.events)
        if timing:
            load_caches(checkpoint, rig, playback.spaces)
        try:
            playback.run(rig)
        except RunEnded:
            pass
        except Failure as failure:
            raise WavetankError(failure.report) from None
    for remark in (*_remarks(checkpoint, selection, playback.deviating), *rig.choice.complaints()):
        say(remark)
    if timing and _overlaps_by_guess(index.recording.steps):
        say(
            "the recording has several queues and was not timed, so which of their kernels overlap "
            "is a guess; make the checkpoint with --skip-until-gpu-kernel or --mode timing"
        )


def _numbered(checkpoint: Checkpoint) -> dict[int, Launch]:
    launches = (step.launch for step in checkpoint.index.recording.steps if step.launch)
    return {launch.number: launch for launch in launches if launch.number is not None}


def _remarks(checkpoint: Checkpoint, selection: Selection, deviating: list[int]) -> list[str]:
    launches = _numbered(checkpoint).items()
    lacking = [it for it, launch in launches if selection.spans(it) and not launch.finished]
    remarks = []
    if lacking:
        remarks.append(f"left out, since they did not finish when recorded: {_listed(lacking)}")
    if deviating:
        remarks.append(
            "these ran other instruction counts than when recorded, as kernels do that spin or "
            f"race: {_listed(deviating)}"
        )
    areas = checkpoint.index.recording.areas
    if any(area.migrates or area.label == "managed memory" for area in areas):
        remarks.append("a replay takes no page faults: managed memory stays where it was recorded")
    if not checkpoint.index.complete:
        remarks.append("the recording is of a run that a signal ended")
    return remarks


def _listed(numbers: list[int]) -> str:
    more = f" and {len(numbers) - _MOST_NAMED:,} more" if len(numbers) > _MOST_NAMED else ""
    return f"{plural(len(numbers), 'kernel')} {', '.join(map(str, numbers[:_MOST_NAMED]))}{more}"


def _overlaps_by_guess(steps: Sequence[Step]) -> bool:
    launches = [it.launch for it in steps if it.launch and it.launch.number is not None]
    return len({launch.queue_address for launch in launches if not launch.timed}) > 1
