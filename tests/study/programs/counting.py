"""Three launches that each add 5 to a word of a large buffer, and then loop that many times."""

import ctypes
import struct

from tests.support.assembly import Kernel, assemble
from wavetank.client.run_driver import RunDriver
from wavetank.client.runtime import Runtime

BODY = """
    s_load_dwordx2 s[0:1], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    s_load_dword s2, s[0:1], 0
    s_waitcnt lgkmcnt(0)
    s_add_u32 s2, s2, 5
    s_store_dword s2, s[0:1], 0
    s_dcache_wb
1:  s_sub_u32 s2, s2, 1
    s_cmp_lg_u32 s2, 0
    s_cbranch_scc1 1b
"""

runtime = Runtime(RunDriver())
kernel = runtime.load(assemble("gfx90a", Kernel("count_up", BODY, "p")), "count_up")
buffer, result = runtime.lease(1 << 30), ctypes.c_uint32()
for _ in range(3):
    runtime.launch(kernel, [1], 64, 0, struct.pack("Q", buffer.address), "")
runtime.download(ctypes.addressof(result), buffer.address, 4)
print(result.value)
