"""Triton kernels and PyTorch code with one planted bug each, as in planted.hpp."""

import sys

import torch
import triton
import triton.language as tl

BUG = sys.argv[1] == "bugs"


@triton.jit
def double(source, target, count, MASKED: tl.constexpr):
    offsets = tl.program_id(0) * 256 + tl.arange(0, 256)
    values = tl.load(source + offsets, offsets < count)
    tl.store(target + offsets, 2 * values, offsets < count + 1 - MASKED)  # out-of-bounds


@triton.jit
def total(source, target, ATOMIC: tl.constexpr):
    part = tl.sum(tl.load(source + tl.program_id(0) * 256 + tl.arange(0, 256)))
    if ATOMIC:
        tl.atomic_add(target, part)
    else:
        tl.store(target, tl.load(target) + part)  # global-race


@triton.jit
def add_to(target):
    places = target + tl.arange(0, 256)
    tl.store(places, tl.load(places) + 1)  # uninitialized-output


ones = torch.ones(1024, device="cuda")
doubled = torch.empty(1000, device="cuda")  # allocated
double[(4,)](ones, doubled, 1000, not BUG)

summed = torch.zeros(1, device="cuda")
total[(4,)](ones, summed, not BUG)

counts = (torch.empty if BUG else torch.zeros)(256, device="cuda")
add_to[(1,)](counts)


@triton.jit
def add_to_few(target):
    places = target + tl.arange(0, 16)
    tl.store(places, tl.load(places) + 1)


add_to_few[(1,)](ones)
print(doubled.cpu().sum().item(), counts.cpu().numel())
