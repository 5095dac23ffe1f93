"""kernels.csv against the hardware counters of real GPUs, from rocprofiler-compute's test data."""

import csv
from pathlib import Path

import pytest

from validation.rig import STACK

ON_ALL = {
    "groups": 4096,  # SPI_CSN_NUM_THREADGROUPS
    "waves": 16384,  # SQ_WAVES
    "salu_instructions": 49152,  # SQ_INSTS_SALU
    "smem_instructions": 65536,  # SQ_INSTS_SMEM
    "branch_instructions": 16384,  # SQ_INSTS_BRANCH
    "flat_instructions": 32768,  # SQ_INSTS_FLAT
    "vmem_instructions": 32768,  # SQ_INSTS_VMEM
    "vmem_read_instructions": 16384,  # SQ_INSTS_VMEM_RD
    "vmem_write_instructions": 16384,  # SQ_INSTS_VMEM_WR
    "lds_instructions": 0,  # SQ_INSTS_LDS
    "gds_instructions": 0,  # SQ_INSTS_GDS
    "scalar_cache_accesses": 65536,  # SQC_DCACHE_REQ
}


@pytest.mark.parametrize(
    ("gpu", "sq_insts", "sq_insts_valu", "sq_active_inst_valu", "tcp_tcc_requests"),
    [
        ("mi100", 393216, 163840, 180224, 131072 + 131072),
        ("mi210", 393216, 163840, 163840, 131072 + 131072),
        ("mi300a", 327680, 98304, 98304, 65536 + 131072),
        ("mi300x", 327680, 98304, 98304, 65536 + 131072),
    ],
)
def test_vcopy_counts_what_the_hardware_counts(
    tmp_path, gpu, sq_insts, sq_insts_valu, sq_active_inst_valu, tcp_tcc_requests
):
    source = Path(__file__).with_name("vcopy.hip")
    program = STACK.compile(source, ["gfx908", "gfx90a", "gfx942"], "-O3")
    STACK.run(program, gpu=gpu, options=["--mode", "timing", "-d", tmp_path])
    with (tmp_path / "kernels.csv").open(newline="") as table:
        (row,) = csv.DictReader(table)
    expected = ON_ALL | {
        "wave_instructions": sq_insts,
        "valu_instructions": sq_insts_valu,
        # The hardware counts these in fours.
        "valu_busy_cycles": 4 * sq_active_inst_valu,
        "coalesced_requests": tcp_tcc_requests,
    }
    assert {column: int(row[column]) for column in expected} == expected
