"""Truncated and damaged files end in a one-line error, never in a crash or a hang."""

import struct
from functools import cache

import pytest
from hypothesis import given, settings, strategies

from tests.support import binaries
from wavetank.binary.errors import BadBinary
from wavetank.binary.survey import Selection, Survey

KINDS = ["code object", "bundle", "program", "zlib", "zstd", "unsized"]
#: Past this an image is sound but too slow to fill with zeros in a test.
LARGEST_IMAGE = 1 << 24
fuzz = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@cache
def sample(kind):
    packing = {"zlib": (2, "zlib"), "zstd": (3, "zstd"), "unsized": (1, "zstd")}
    if kind in packing:
        return binaries.compress(sample("bundle"), *packing[kind])
    build = {"code object": binaries.code_object, "bundle": binaries.bundle}
    return build.get(kind, binaries.program)("gfx90a").read_bytes()


@cache
def meaningful_offsets(kind):
    """Where the file is not padding, which is most of it."""
    data = sample(kind)
    return [offset for offset in range(len(data)) if any(data[offset & ~7 : (offset | 7) + 1])]


def complaint_about(data):
    """Read everything that can be read, and return the error if there is one."""
    try:
        for surveyed in Survey(memoryview(data), Selection()):
            code_object = surveyed.code_object
            code_object.functions()
            [kernel.arguments for kernel in code_object.kernels.values()]
            if code_object.image_size < LARGEST_IMAGE:
                code_object.image(1 << 40)
    except BadBinary as error:
        return str(error)
    return None


@pytest.mark.parametrize("kind", KINDS)
def test_the_samples_are_sound(kind):
    assert complaint_about(sample(kind)) is None


@pytest.mark.parametrize("kind", KINDS)
def test_every_truncation_is_noticed(kind):
    data = sample(kind)
    lengths = [*range(100), *range(100, len(data), 97), len(data) - 1]
    assert [length for length in lengths if complaint_about(data[:length]) is None] == []


@pytest.mark.parametrize("kind", KINDS)
@given(draw=strategies.data())
@fuzz
def test_damage_is_one_line_or_harmless(kind, draw):
    data = bytearray(sample(kind))
    edits = strategies.tuples(
        strategies.sampled_from(meaningful_offsets(kind)), strategies.binary(min_size=1, max_size=8)
    )
    for offset, replacement in draw.draw(strategies.lists(edits, min_size=1, max_size=6)):
        data[offset : offset + len(replacement)] = replacement
    assert (complaint_about(bytes(data)) or "").isprintable()


@given(
    magic=strategies.sampled_from([b"", b"\x7fELF\2\1", b"CCOB\2\0", b"__CLANG_OFFLOAD_BUNDLE__"]),
    rest=strategies.binary(max_size=200),
)
@fuzz
def test_foreign_bytes_are_refused(magic, rest):
    assert complaint_about(magic + rest).isprintable()


def test_a_bundle_cannot_unpack_beyond_its_stated_size():
    packed = bytearray(sample("zlib"))
    struct.pack_into("<I", packed, 12, 100)
    assert "more than its stated size" in complaint_about(packed)


def test_a_bundle_that_would_unpack_beyond_the_limit_is_refused_unread():
    packed = bytearray(sample("zstd"))
    struct.pack_into("<Q", packed, 16, (16 << 30) + 1)
    assert "reads up to 16 GiB" in complaint_about(packed)


def test_a_bundle_with_too_many_entries_is_refused_unread():
    bundle = bytearray(sample("bundle"))
    struct.pack_into("<Q", bundle, 24, 4097)
    assert "claims 4097 entries" in complaint_about(bundle)


def test_a_later_format_is_named():
    assert "version 4" in complaint_about(b"CCOB\4\0" + sample("zstd")[6:])
