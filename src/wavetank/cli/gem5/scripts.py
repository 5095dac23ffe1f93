"""gem5's own options, its GPU scripts, and the options that each of them takes."""

from collections.abc import Mapping
from typing import NamedTuple

from wavetank.cli.gem5.gpu_options import DIRECTORIES, GPU_OPTIONS, MEMORY_TYPE
from wavetank.cli.gem5.option import Ignored, Option, Refused, Sets, Shifts, Used, options
from wavetank.cli.gem5.values import size

CONSOLE = "system.pc.com_1.device"

_GUEST = Ignored("it concerns the guest machine, and the program runs on the host")
_CHECKPOINTS = Refused("a checkpoint is made by `m5_checkpoint`, and restored by `--restore-dir`")
_PART_OF_RUN = Refused("a part of a run is chosen by the numbers of its kernels")
_AS_FOR_RUN = Used("as for `run`")
_INSIDE_GEM5 = Refused("it works on gem5's own objects and code")

SIMULATOR_OPTIONS = (
    *options("-d/--outdir=m5out", Used("the results folder")),
    *options("--stats-file=stats.txt", Used("the name of the statistics in that folder")),
    *options("-r/--redirect-stdout", Used("sends stdout, and without `-e` stderr, to a file")),
    *options("-e/--redirect-stderr", Used("sends stderr to a file")),
    *options(
        "--stdout-file=simout.txt --stderr-file=simerr.txt",
        Used("the names of those files in the results folder"),
    ),
    *options(
        "--set=", Used("wavetank's own: as for `run`, and stronger than the script's options")
    ),
    *options("--overwrite-checkpoint", Used("wavetank's own: as for `run`")),
    *options(
        "--dump-config= --json-config= --dot-config= --dot-dvfs-config=",
        Ignored("the parameters are written to `config.toml`"),
    ),
    *options(
        "-q/--quiet -v/--verbose --silent-redirect --debug-flags= --debug-file= --debug-start= "
        "--debug-end= --debug-activate= --debug-ignore=",
        Ignored("wavetank has none of gem5's messages and traces"),
    ),
    *options(
        "--listener-mode= --allow-remote-connections --remote-gdb-port= -p/--path=",
        Ignored("wavetank opens no port and does not read the script"),
    ),
    *options(
        "-B/--build-info -C/--copyright -R/--readme -i/--interactive --pdb --stats-help "
        "--debug-help --debug-break= --list-sim-objects",
        _INSIDE_GEM5,
    ),
)

SHARED_OPTIONS = (
    *GPU_OPTIONS,
    *options("-n/--num-cpus=1", Used("only names the GPU in `stats.txt`: `system.cpu3` for 3")),
    *options(
        "--cpu-type= --CPUClock= --cpu-clock= --sys-clock= --ruby --caches --l2cache "
        "--num-l2caches= --num-l3caches= --num-subcaches= --cpu-to-dir-latency= --l1d_size= "
        "--l1i_size= --l2_size= --l1d_assoc= --l1i_assoc= --l2_assoc= --bp-type= "
        "--indirect-bp-type= --l1i-hwp-type= --l1d-hwp-type= --l2-hwp-type= --checker --smt "
        "--repeat-switch= -s/--standard-switch= -W/--warmup-insts= -p/--prog-interval= "
        "--init-param= --spec-input= --arm-iset= --override-vendor-string=",
        _GUEST,
    ),
    *options(
        "--checkpoint-dir=",
        Used("writes a checkpoint there at `m5_checkpoint`, and ends the run"),
    ),
    *options("--restore-dir= --skip-until-gpu-kernel=0 --exit-after-gpu-kernel=-1", _AS_FOR_RUN),
    *options(
        "-r/--checkpoint-restore= --checkpoint-at-end --take-checkpoints= "
        "--max-checkpoints= --restore-with-cpu= --work-begin-checkpoint-count= "
        "--work-end-checkpoint-count= --work-cpus-checkpoint-count= --at-instruction --bench= "
        "-S/--simpoint --simpoint-profile --simpoint-interval= --take-simpoint-checkpoints= "
        "--restore-simpoint-checkpoint",
        _CHECKPOINTS,
    ),
    *options(
        "-m/--abs-max-tick= --rel-max-tick= --maxtime= -I/--maxinsts= -F/--fast-forward= "
        "--initialize-only --work-item-id= --num-work-ids= --work-begin-cpu-id-exit= "
        "--work-begin-exit-count= --work-end-exit-count=",
        _PART_OF_RUN,
    ),
    *options(
        "-P/--param= --stats-root= --list-cpu-types --list-mem-types --list-bp-types "
        "--list-indirect-bp-types --list-rp-types --list-hwp-types --elastic-trace-en "
        "--inst-trace-file= --data-trace-file= --dist --dist-sync-on-pseudo-op --is-switch "
        "--dist-rank= --dist-size= --dist-server-name= --dist-server-port= --dist-sync-repeat= "
        "--dist-sync-start= --ethernet-linkspeed= --ethernet-linkdelay=",
        _INSIDE_GEM5,
    ),
)

SYSCALL_OPTIONS = (
    *options("-c/--cmd=", Used("the program, or a folder that holds a program of its own name")),
    *options("--benchmark-root=.", Used("where that is looked for")),
    *options("-o/--options=", Used("its arguments, split at spaces")),
    *options("-e/--env=", Used("a file of `NAME=VALUE` lines, added to its environment")),
    *options("-i/--input=", Used("a file for its stdin")),
    *options("--output= --errout=", Used("files in the results folder for its stdout and stderr")),
    *options("--gfx-version=gfx902", Used("chooses the preset")),
    *options("--dgpu", Used("clears `memory.integrated`, which is otherwise set")),
    *options("--mem-size=", Sets("memory.capacity", read=size)),
    *options("--mem-type=DDR3_1600_8x8", MEMORY_TYPE),
    *options("--num-dirs=1", DIRECTORIES),
    *options("--mem-req-latency=50 --mem-resp-latency=50", Shifts("l1.latency")),
    *options(
        "--scalar-mem-req-latency=50 --scalar-mem-resp-latency=0", Shifts("scalar_cache.latency")
    ),
    *options("--vrf_lm_bus_latency=1", Shifts("lds.latency")),
    *options("--SegFaultDebug", Ignored("a bad access is always reported")),
    *options("--max-cu-tokens=4", Refused("the L1's queue is measured in `l1.queue_cycles`")),
    *options("--FunctionalTLB", Refused("set `tlb.l2_latency` and `tlb.walk_latency` to 0")),
    *options("--m-type=5", Refused("what is cached follows from the allocation, as on hardware")),
    *options("--fast-forward-pseudo-op", Used("each `m5_switch_cpu` turns timing on or off")),
    *options(
        "--chroot= --interp-dir= --redirects= --wait-gdb --cpu-only-mode",
        Refused("the program is an ordinary process of the host"),
    ),
)

FULL_SYSTEM_OPTIONS = (
    *options("-a/--app=", Used(f"the program. Its output goes to `{CONSOLE}`, then to stdout")),
    *options("-o/--opts=", Used("its arguments, split as by a shell")),
    *options("--gpu-device=", Used("chooses the preset: `Vega10`, `MI100`, `MI200` or `MI300X`")),
    *options("--dgpu-mem-size=16GB", Sets("memory.capacity", read=size)),
    *options("--dgpu-mem-type=HBM_1000_4H_1x128", MEMORY_TYPE),
    *options("--dgpu-num-dirs=1", DIRECTORIES),
    *options(
        "--disk-image= --second-disk= --kernel= --root-partition= --script= --gpu-rom= "
        "--gpu-mmio-trace= --checkpoint-before-mmios --host-parallel --disable-avx --kvm-perf "
        "--no-kvm-perf --cpu-topology= --mem-size= --mem-type= --num-dirs=",
        _GUEST,
    ),
    *options("--debug-at-gpu-task=", Ignored("wavetank has none of gem5's messages and traces")),
    *options("--gpu-topology=Crossbar", Refused("the network has only a bandwidth")),
    *options("--exit-at-gpu-task=-1", _PART_OF_RUN),
)


class Script(NamedTuple):
    full_system: bool
    options: tuple[Option, ...]


def _full_system(defaults: Mapping[str, str]) -> Script:
    declared = (*SHARED_OPTIONS, *FULL_SYSTEM_OPTIONS)
    return Script(
        True, tuple(it._replace(default=defaults.get(it.name, it.default)) for it in declared)
    )


SCRIPTS = {
    "apu_se.py": Script(False, (*SHARED_OPTIONS, *SYSCALL_OPTIONS)),
    "mi200.py": _full_system({"--gpu-device": "MI200"}),
    "mi300.py": _full_system({"--gpu-device": "MI300X", "--num-compute-units": "40"}),
    "vega10_atomic.py": _full_system({"--gpu-device": "Vega10"}),
    "vega10_kvm.py": _full_system({"--gpu-device": "Vega10"}),
}
