"""The options for the GPU and its memory system, which all of gem5's GPU scripts share."""

from wavetank.cli.gem5.option import Ignored, Refused, Sets, Shifts, Used, options
from wavetank.cli.gem5.values import megahertz, one_of, size

_SCHEDULER = one_of({"OLDEST-FIRST": "oldest-first", "ROUND-ROBIN": "round-robin"})
_REPLACEMENT = one_of({"LRURP": "lru", "FIFORP": "fifo", "RandomRP": "random"})
_POLICIES = ": `LRURP`, `FIFORP` or `RandomRP`"

_COMPUTE_UNITS = (
    *options("-u/--num-compute-units=4", Sets("cu.count")),
    *options("--gpu-clock=1GHz", Sets("cu.clock_mhz", read=megahertz)),
    *options("--simds-per-cu=4", Sets("cu.simds")),
    *options("--wfs-per-simd=10", Sets("cu.waves_per_simd")),
    *options("--vreg-file-size=2048", Sets("cu.vgprs_per_simd")),
    *options("--sreg-file-size=2048", Sets("cu.sgprs_per_simd")),
    *options("--issue-period=4", Sets("cu.issue_cycles")),
    *options("--CUExecPolicy=OLDEST-FIRST", Sets("cu.scheduler", read=_SCHEDULER)),
    *options("--cu-per-sa=", Sets("cu.per_shader_engine")),
    *options("--num-hw-queues=10", Sets("command.queues")),
    *options("--lds-size=65536", Sets("lds.size")),
    *options("--numLdsBanks=32", Sets("lds.banks")),
    *options(
        "--sa-per-complex= --num-gpu-complexes=",
        Ignored("the number of shader engines follows from that of the compute units"),
    ),
    *options("--cpu-voltage= --gpu-voltage= --sys-voltage=", Ignored("power is not modelled")),
    *options("--wf-size=64", Refused("a gfx9 wave has 64 lanes")),
    *options("--ldsBankConflictPenalty=1", Refused("a bank conflict costs one cycle")),
    *options(
        "--reg-alloc-policy=dynamic --registerManagerPolicy=static --vreg-min-alloc=4 "
        "--sreg-min-alloc=4",
        Refused("registers are allocated as on hardware, to as many waves as fit"),
    ),
    *options(
        "--sp-bypass-path-length=4 --dp-bypass-path-length=4 --register-file-cache-size=0 "
        "--mfma-scale=1",
        Refused("an instruction's time comes from `alu.*` and `matrix.*` alone"),
    ),
    *options(
        "--glbmem-rd-bus-width=32 --glbmem-wr-bus-width=32 --glb-mem-pipes-per-cu=1 "
        "--shr-mem-pipes-per-cu=1 --max-coalesces-per-cycle=1 --TCP_latency=4 --LocalMemBarrier",
        Refused("a compute unit has one path to the LDS and one to the L1, of `l1.width`"),
    ),
    *options("--num-cp=0", Refused("the command processor runs no code")),
)

_CACHES = (
    *options("--cacheline_size=64", Sets("l1.line_size", "l2.line_size")),
    *options("--tcp-size=16kB", Sets("l1.size", read=size)),
    *options("--tcp-assoc=16", Sets("l1.ways")),
    *options("--tcp-num-banks=16", Sets("l1.banks")),
    *options("--tcp-rp=", Sets("l1.replacement", read=_REPLACEMENT, remark=_POLICIES)),
    *options("--mandatory_queue_latency=1", Shifts("l1.latency")),
    *options("--sqc-size=32kB", Sets("instruction_cache.size", "scalar_cache.size", read=size)),
    *options("--sqc-assoc=8", Sets("instruction_cache.ways", "scalar_cache.ways")),
    *options("--cu-per-sqc=4", Sets("instruction_cache.shared_by")),
    *options("--cu-per-scalar-cache=4", Sets("scalar_cache.shared_by")),
    *options("--tcc-size=256kB", Sets("l2.size", read=size)),
    *options("--tcc-assoc=16", Sets("l2.ways")),
    *options("--num-tccs=1", Sets("l2.banks")),
    *options("--tcc-rp=", Sets("l2.replacement", read=_REPLACEMENT, remark=_POLICIES)),
    *options(
        "--TCC_latency=16 --tcc-tag-access-latency=2 --tcc-data-access-latency=8",
        Shifts("l2.latency"),
    ),
    *options("--atomic-alu-latency=0", Shifts("l2.atomic_cycles")),
    *options("--WB_L2", Ignored("the L2 always writes back")),
    *options(
        "--sqc-deadlock-threshold= --tcp-deadlock-threshold= --garnet-deadlock-threshold= "
        "--access-backing-store --memchecker --countPages",
        Ignored("it is an aid for debugging gem5"),
    ),
    *options("--sqc-rp=LRURP", Refused("the instruction and scalar caches are LRU")),
    *options("--WB_L1 --noL1", Refused("the L1 is always there, and writes through")),
    *options(
        "--tcc-num-banks=16 --tcc-num-atomic-alus=64 --glc-atomic-latency=1 --bw-scalor=0 "
        "--no-resource-stalls --no-tcc-resource-stalls",
        Refused("a bank of the L2 has no parts; see `l2.read_width` and `l2.atomic_cycles`"),
    ),
    *options(
        "--l3_size=16MB --l3_assoc=16 --l3-data-latency=20 --l3-tag-latency=15 --use-L3-on-WT "
        "--gpu-to-dir-latency=120 --l2-latency=50 --num-tbes=256 --recycle-latency=10 --ports=4",
        Refused("there is no directory or coherence protocol; see `l3.*` and `memory.latency_ns`"),
    ),
    *options(
        "--topology=Crossbar --network=simple --mesh-rows=0 --router-latency=1 --link-latency=1 "
        "--link-width-bits=128 --vcs-per-vnet=4 --routing-algorithm=0 --network-fault-model "
        "--simple-physical-channels",
        Refused("the network has only a bandwidth, `l2.fabric_bandwidth`"),
    ),
    *options("--ruby-clock=", Ignored("the caches run on the GPU's clock")),
    *options(
        "--mem-channels=1 --mem-ranks= --mem-channels-intlv=0 --numa-high-bit=0 "
        "--interleaving-bits=0 --xor-low-bit=20 --enable-dram-powerdown "
        "--external-memory-system= --tlm-memory=",
        Refused("DRAM is a set of queues, one for each directory; see `memory.*`"),
    ),
)

_TLBS = (
    *options("--L1TLBentries=32", Sets("tlb.l1_entries")),
    *options("--L2TLBentries=4096", Sets("tlb.l2_entries")),
    *options("--L2AccessLatency=69", Sets("tlb.l2_latency")),
    *options("--L3MissLatency=750", Sets("tlb.walk_latency")),
    *options(
        "--TLB-config=perCU --tot-L1TLB-size=0 --L3TLBentries=8192 --L1AccessLatency=1 "
        "--L3AccessLatency=150 --L1MissLatency=750 --L2MissLatency=750 --TLB-prefetch= --pf-type= "
        "--pf-stride= "
        + " ".join(
            f"--L{level}{part}"
            for part in (
                "TLBassoc=32",
                "MaxOutstandingReqs=64",
                "ProbesPerCycle=2",
                "CoalescingWindow=1",
                "DisableCoalescing",
                "AccessDistanceStat",
            )
            for level in (1, 2, 3)
        ),
        Refused("there are two levels of TLB, with only the parameters `tlb.*`"),
    ),
)

GPU_OPTIONS = (*_COMPUTE_UNITS, *_CACHES, *_TLBS)

#: What a script's two options for the GPU's DRAM do.
MEMORY_TYPE = Used("sets `memory.clock_mhz` and the width of a channel, from the type's name")
DIRECTORIES = Used("sets `memory.channels`, and with the type `memory.bus_bits`")
