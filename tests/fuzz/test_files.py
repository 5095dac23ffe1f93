"""Damaged code objects, checkpoints and GPU files work, or are refused with a message."""

import msgspec
import numpy as np
import pytest

import wavetank
from tests.support import device
from tests.support.assembly import Kernel, assemble
from tests.support.fuzzing import damaged, number, outcomes
from tests.support.study import FIXTURES
from wavetank.config import load_gpu, to_toml
from wavetank.config.kinds import Count, Size
from wavetank.config.parameters import PARAMETERS
from wavetank.errors import WavetankError
from wavetank.study import replay
from wavetank.study.checkpoint import file
from wavetank.study.checkpoint.gpu import gpu_for
from wavetank.study.checkpoint.records import Blob
from wavetank.study.selection import Selection

BOTH = {"done", "refused"}
PIECES = [*"\"'[]{}=.,#\\\n\r\t\0-+_", "\ufeff", "\u00a0", "1e999", "nan", "9" * 5000, "'''", "kB"]
PIECES += ["true", "1979-05-27", "0x", "[[l2]]", "cu = 1\n", "[" * 2000, "\udc80", "\u0663"]


def or_refused(attempt):
    def guarded(generator):
        try:
            attempt(generator)
        except (WavetankError, wavetank.GpuFault, wavetank.GpuHang) as error:
            message = str(error).replace("\n", " ")
            assert message.isprintable() and 0 < len(message) < 2000, ascii(message[:200])
            return "refused"
        return "done"

    return guarded


def count_kernel(target="gfx90a"):
    return assemble(
        target, Kernel("count", device.COUNT, "p", {"next_free_vgpr": 8, "accum_offset": 8})
    )


def test_code_objects_are_loaded_and_run():
    sound = count_kernel()
    places = [at for at in range(len(sound)) if any(sound[at & ~7 : (at | 7) + 1])]

    def attempt(generator):
        with wavetank.Gpu(threads=1, timeout=0.5, settings={"memory.capacity": "256MiB"}) as gpu:
            for kernel in gpu.load(damaged(generator, sound, places=places)).kernels:
                gpu.launch(kernel, 1, 64, np.zeros(1, np.uint32))

    assert outcomes(100, or_refused(attempt)).keys() == BOTH


def places_in(tree):
    """Each container of a decoded index, with each of its keys."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places_in(value)


def is_blob(checkpoint, value):
    try:
        return bool(checkpoint.read(Blob(*value)))
    except (TypeError, WavetankError):
        return False


def changed(generator, value):
    if generator.random() < 0.1:
        return generator.choice([None, [], b"", "", -1, 0.5])
    match value:
        case bool():
            return not value
        case int():
            return number(generator, 63, [value])
        case bytes() if value:
            return generator.choice([damaged(generator, value), value[1:], value * 2])
        case list() if value:
            return generator.choice([value[1:], value[::-1], value + value[-1:], []])
    return generator.choice([0, 1, "\x1b[0m"])


@pytest.mark.parametrize("timing", [False, True])
def test_checkpoints_with_a_right_checksum(timing, tmp_path):
    sound = file.Checkpoint(FIXTURES / "checkpoint-1")
    head_and_blobs = sound.content[file._HEAD.size :]

    def attempt(generator):
        index = msgspec.msgpack.decode(msgspec.msgpack.encode(sound.index))
        # The GPU's parameters are many, and have a test of their own.
        places = [it for it in places_in(index) if it[1] not in PARAMETERS]
        blobs = [(container, key) for container, key in places if is_blob(sound, container[key])]
        container, key = generator.choice(blobs)
        content = sound.read(Blob(*container[key]))
        container[key] = damaged(generator, content) if generator.getrandbits(1) else content
        for container, key in generator.sample(places, generator.randint(0, 2)):
            container[key] = changed(generator, container[key])
        with open(tmp_path / file.FILE_NAME, "wb") as output:
            writer = file.Writer(output)
            writer._write(head_and_blobs)
            writer.finish(index)
        checkpoint, selection = file.Checkpoint(tmp_path), Selection()
        gpu = gpu_for(checkpoint, None, {})
        replay.check_replay(checkpoint, selection)
        replay.replay(checkpoint, gpu, selection, [], timing=timing, threads=1)

    assert outcomes(40, or_refused(attempt)).keys() == BOTH


def test_gpu_files(tmp_path):
    lines = to_toml(load_gpu("mi300x")).splitlines(keepends=True)
    path = tmp_path / "gpu.toml"

    def attempt(generator):
        text = lines.copy()
        for _ in range(generator.randint(1, 2)):
            line = text[at := generator.randrange(len(text))]
            start = generator.randrange(min(len(line), 30))
            end = start + generator.choice([0, 1, 5])
            text[at] = line[:start] + generator.choice([*PIECES, "", *lines[:20]]) + line[end:]
        path.write_bytes("".join(text).encode(errors="surrogateescape"))
        gpu = load_gpu(path)
        path.write_text(to_toml(gpu))
        assert load_gpu(path) == gpu

    assert outcomes(100, or_refused(attempt)).keys() == BOTH


@pytest.mark.long
def test_whatever_parameters_are_accepted_can_be_timed():
    """Each round compiles a timing model."""
    binary = count_kernel()
    ranges = {key: it.kind for key, it in PARAMETERS.items() if isinstance(it.kind, Count | Size)}

    def attempt(generator):
        settings = {"cu.count": 4}
        for key in generator.sample(sorted(ranges), 12):
            settings[key] = generator.choice([ranges[key].least, ranges[key].most])
        count = np.zeros(1, np.uint32)
        try:
            with wavetank.Gpu(mode="timing", threads=1, settings=settings) as gpu:
                assert gpu.launch(gpu.load(binary)["count"], 9, 64, count).cycles > 0
        except Exception as error:
            error.add_note(f"with {settings}")
            raise
        assert count[0] == 9 * 64

    assert "done" in outcomes(3, or_refused(attempt))
