"""The layouts of packets, queues and signals agree with ROCm's own headers."""

import subprocess

from tests.support.stacks import Stack
from wavetank.device import aql_packets as aql

TYPES = {
    aql.DispatchPacket: "hsa_kernel_dispatch_packet_t",
    aql.BarrierPacket: "hsa_barrier_and_packet_t",
    aql.BarrierValuePacket: "hsa_amd_barrier_value_packet_t",
    aql.AmdQueue: "amd_queue_t",
    aql.AmdSignal: "amd_signal_t",
}
#: Ours has these for several of the header's fields, or for parts of one.
NOT_IN_HEADERS = {"type", "flags", "dimensions", "header", "legacy_doorbell", "scratch"}
RENAMED = {"submitted_ns": "reserved2", "condition": "cond"}
CONSTANTS = {
    **{f"HSA_PACKET_TYPE_{kind.name}": kind.value for kind in aql.PacketType},
    "HSA_AMD_PACKET_TYPE_BARRIER_VALUE": aql.VendorFormat.BARRIER_VALUE.value,
    "AMD_QUEUE_PROPERTIES_ENABLE_PROFILING": aql.ENABLE_PROFILING,
    "sizeof(hsa_kernel_dispatch_packet_t)": aql.PACKET_SIZE,
}


def test_fields_have_the_headers_offsets_and_sizes():
    expected = dict(CONSTANTS)
    for structure, tag in TYPES.items():
        for name, *_ in structure._fields_:
            if name not in NOT_IN_HEADERS and not name.startswith("reserved"):
                field, theirs = getattr(structure, name), RENAMED.get(name, name)
                expected[f"offsetof({tag}, {theirs})"] = field.offset
                expected[f"sizeof({tag}::{theirs})"] = field.size
    headers = ("cstddef", "hsa_ext_amd.h", "amd_hsa_queue.h", "amd_hsa_signal.h")
    lines = [f"#include <{header}>" for header in headers]
    lines += [f"static_assert({it} == {value});" for it, value in expected.items()]
    folder = Stack("gfx942").folder / "root/usr/include/hsa"
    command = ["g++", "-fsyntax-only", "-I", folder, "-x", "c++", "-"]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
