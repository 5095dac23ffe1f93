"""Checkpoints that must be refused, and ones that must not be harmed."""

import json
import os
import shutil
import signal
import struct

import pytest

from tests.support import background
from tests.support.command import wavetank
from tests.support.study import rows_in, run, work
from wavetank.errors import WavetankError
from wavetank.study.checkpoint.destination import Destination
from wavetank.study.checkpoint.file import FILE_NAME, Checkpoint
from wavetank.study.checkpoint.gpu import gpu_for

VERSION_AT = len(b"wavetank checkpoint\n")


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def rewritten(checkpoint, folder, change):
    index = Checkpoint(checkpoint).index
    change(index)
    destination = Destination(folder, overwrite=False, shared=False)
    destination.publish(index)
    destination.close()
    return folder


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda it: b"", "truncated"),
        (lambda it: it[:22], "truncated"),
        (lambda it: it[: len(it) // 2], "truncated"),
        (lambda it: it[:-1], "truncated"),
        (lambda it: it + b"\n", "altered"),
        (lambda it: flipped(it, len(it) // 2), "checksum"),
        (lambda it: flipped(it, len(it) - 30), "checksum"),
        (lambda it: flipped(it, VERSION_AT), "version has been altered"),
        (lambda it: it[:VERSION_AT] + struct.pack("<I", 9) + it[VERSION_AT + 4 :], "a newer"),
        (lambda it: b"\x80\x04" + it, "not a checkpoint"),
    ],
)
def test_damage(chain, tmp_path, damage, message):
    (tmp_path / FILE_NAME).write_bytes(damage((chain / FILE_NAME).read_bytes()))
    with pytest.raises(WavetankError, match=message):
        Checkpoint(tmp_path)


def test_foreign_folders(tmp_path):
    for message, name in (("no such folder", "none"), ("has no checkpoint", "")):
        with pytest.raises(WavetankError, match=message):
            Checkpoint(tmp_path / name)
    (tmp_path / "m5.cpt").touch()
    assert "checkpoint of gem5" in run("chain", "--restore-dir", tmp_path, status=125).stderr


def test_an_index_that_contradicts_itself(chain, tmp_path):
    with pytest.raises(WavetankError, match="lacks area"):
        Checkpoint(rewritten(chain, tmp_path, lambda index: index.recording.areas.clear()))


def test_a_checkpoint_cannot_name_code_to_run(chain, tmp_path):
    (policy := tmp_path / "policy.py").touch()
    change = lambda index: index.gpu.update({"l2.replacement": str(policy)})  # noqa: E731
    checkpoint = Checkpoint(rewritten(chain, tmp_path / "saved", change))
    with pytest.raises(WavetankError, match="no code is run"):
        gpu_for(checkpoint, None, {})
    assert gpu_for(checkpoint, None, {"l2.replacement": "fifo"}).l2.replacement == "fifo"


def test_another_isa(chain, tmp_path):
    result = wavetank("replay", chain, "--gpu", "mi100", "-d", tmp_path / "out", status=125)
    assert "holds code for gfx90a, and cannot run on mi100" in result.stderr
    assert not any(tmp_path.iterdir())


def test_nothing_is_overwritten_silently(chain, tmp_path):
    (tmp_path / "notes").touch()
    for folder, message in ((chain, "already holds"), (tmp_path, "it holds notes")):
        assert message in run("chain", "--checkpoint-dir", folder, status=125).stderr
    assert os.listdir(tmp_path) == ["notes"] and os.listdir(chain) == [FILE_NAME]


@pytest.mark.long
def test_a_checkpoint_that_is_never_reached(tmp_path):
    options = "--checkpoint-dir", tmp_path / "saved", "--checkpoint-at-kernel", 12
    assert "the last kernel was number 11" in run("chain", *options, status=125).stderr
    assert not any(tmp_path.iterdir())


def test_a_full_disk_leaves_the_earlier_checkpoint(chain, tmp_path):
    folder = shutil.copytree(chain, tmp_path / "saved")
    destination = Destination(folder, overwrite=True, shared=False)
    with open("/dev/full", "wb") as full:
        os.dup2(full.fileno(), destination._file.fileno())
    with pytest.raises(WavetankError, match="No space left"):
        destination.publish(Checkpoint(chain).index)
    destination.close()
    assert os.listdir(folder) == [FILE_NAME]
    assert Checkpoint(folder).checksum == Checkpoint(chain).checksum


def test_a_killed_run(chain, tmp_path):
    folder, results = shutil.copytree(chain, tmp_path / "saved"), tmp_path / "out"
    options = "--checkpoint-dir", folder, "--checkpoint-at-kernel", "2", "--overwrite-checkpoint"
    with background.start(work(), "pausing", options=[*options, "-d", results]) as killed:
        killed.until_ready()
        with pytest.raises(WavetankError, match="another run is writing"):
            Destination(folder, overwrite=True, shared=False)
        killed.process.send_signal(signal.SIGKILL)
        killed.ending()
    assert Checkpoint(folder).checksum == Checkpoint(chain).checksum
    assert list(rows_in(results)) == [0, 1, 2, 3]
    assert not json.loads((results / "run.json").read_text())["finished"]
    run("pausing", *options)
    assert os.listdir(folder) == [FILE_NAME] and Checkpoint(folder).index.number == 2
