"""Loaded code."""

import subprocess
import sys

EXIT_WHILE_A_THREAD_SPINS = """
import ctypes, threading, time
from wavetank.engine.native import load_function
from wavetank.ir.control import build, give, loop
from wavetank.ir.memory import store_atomic
from wavetank.ir.types import pointer, u32
from wavetank.ir.values import constant

def spin(flag):
    with loop():
        store_atomic(flag, constant(1, u32))
    give(constant(0, u32))

libc = ctypes.CDLL(None)
flag = ctypes.c_uint32()
function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(load_function(build(spin, u32, [pointer])))
threading.Thread(target=function, args=[ctypes.byref(flag)], daemon=True).start()
while not flag.value:
    time.sleep(0.001)
libc["__cxa_atexit"](libc.usleep, 200_000, None)  # Linger once Python is gone.
"""


def test_code_outlasts_the_interpreter():
    result = subprocess.run([sys.executable, "-c", EXIT_WHILE_A_THREAD_SPINS], timeout=60)
    assert result.returncode == 0
