"""Small fat binaries and code objects from the real tools, and LLVM's own view of them.

The sources include no headers, so clang builds each in a fraction of a second.
"""

import hashlib
import struct
import subprocess
import zlib

import zstandard

from tests.support import hip

_PRELUDE = """
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
"""

KERNELS = """
__device__ int table[4] = {1, 2, 3, 4};
__device__ int* third = &table[2];
__device__ int zeros[4096];
__device__ __attribute__((noinline)) int twice(int x) { return 2 * x + zeros[x]; }

extern "C" __global__ void scale(float* data, float factor, long count) {
    data[count] *= factor;
}

template <int N>
__global__ __attribute__((amdgpu_flat_work_group_size(1, 128))) void tiled(int* data) {
    __shared__ volatile int tile[N];
    tile[data[0]] = twice(*third);
    data[1] = tile[data[2]];
}
template __global__ void tiled<5000>(int*);

extern "C" __global__ void spilled(int* data) {
    volatile int slots[100];
    slots[data[0]] = 1;
    data[1] = slots[data[2]];
}
"""
TILED = "_Z5tiledILi5000EEvPi"
MAIN = "int main() { return 0; }\n"


def source(text, name="unit.hip"):
    return hip.source_file(name, _PRELUDE + text)


def kernel_named(name):
    """A translation unit with one kernel."""
    return source(f'extern "C" __global__ void {name}(int* data) {{ *data = 1; }}', f"{name}.hip")


def clang(*arguments, targets, name=""):
    """Compile with clang 19, which knows more targets and formats than Debian 12's hipcc."""
    offload = [f"--offload-arch={target}" for target in targets]
    flags = [
        "-O1",
        "-fPIC",
        "-nogpuinc",
        "-nogpulib",
        "-no-hip-rt",
        "-Wno-unused-command-line-argument",
    ]
    return hip.build("clang++-19", *flags, *offload, *arguments, name=name)


def linked(*arguments, targets, name="program"):
    """A program, or with `-shared` a library, that links the installed HIP runtime."""
    return clang(*arguments, "-lamdhip64", targets=targets, name=name)


def program(*targets, flags=()):
    return linked(source(KERNELS + MAIN), *flags, targets=targets)


def bundle(*targets, flags=()):
    return clang(source(KERNELS), "--cuda-device-only", "-c", *flags, targets=targets)


def code_object(target, flags=()):
    return bundle(target, flags=["--no-gpu-bundle-output", *flags])


def compress(plain, version, method):
    """A bundle in the compressed format, which clang 19 writes only as version 2 with zstd."""
    payload = {"zlib": zlib.compress, "zstd": zstandard.compress}[method](plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(payload), len(plain)),
        3: struct.pack("<QQ", 32 + len(payload), len(plain)),
    }[version]
    prefix = struct.pack("<4sHH", b"CCOB", version, ["zlib", "zstd"].index(method))
    return prefix + sizes + hashlib.md5(plain).digest()[:8] + payload


def tool(*command, text=None):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def symbol_addresses(path):
    """The addresses that llvm-nm gives."""
    lines = tool("llvm-nm-19", "--defined-only", path).splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}
