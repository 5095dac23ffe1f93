"""What `--full-system` refuses before it starts a guest."""

import pytest

from tests.support.command import wavetank
from tests.support.hip import REPOSITORY
from wavetank.config import load_gpu, preset_names
from wavetank.errors import UsageError
from wavetank.guest.card.chips import chip_of

CHECKPOINT = REPOSITORY / "tests/study/fixtures/checkpoint-1"


@pytest.mark.parametrize("preset", sorted(set(preset_names()) - {"mi210", "mi300x"}))
def test_other_presets(preset):
    with pytest.raises(UsageError, match=rf"cannot have {preset} .* --gpu mi210 .* --gpu mi300x"):
        chip_of(load_gpu(preset))


@pytest.mark.parametrize(
    ("key", "value"),
    [("memory.capacity", "100MiB"), ("memory.capacity", "1TiB"), ("cu.count", "200")],
)
def test_a_gpu_that_the_driver_could_not_be_told_of(key, value):
    with pytest.raises(UsageError, match=key):
        chip_of(load_gpu("mi210", {key: value}))


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--full-system", "--gpu-count", "2"], 2, "--gpu-count cannot be used with --full-system"),
        (["--full-system", "--managed", "xnack"], 2, "--managed cannot be used"),
        (["--full-system", "--host-clock", "simulated"], 2, "a guest's clocks are real"),
        (["--full-system", "--check", "race"], 2, "--check cannot be used"),
        (["--kernel", "vmlinuz"], 2, "--kernel is for a guest, and needs --full-system"),
        (["--full-system", "--kernel", __file__], 125, "is not a kernel for x86"),
        (["--full-system", "--restore-dir", CHECKPOINT], 125, "was made without --full-system"),
        (["--full-system"], 125, "run `wavetank setup-guest` once"),
    ],
)
def test_options(tmp_path, options, status, message):
    environment = {"WAVETANK_CACHE_DIR": str(tmp_path)}
    arguments = "run", *options, "-d", tmp_path / "d", "true"
    result = wavetank(*arguments, status=status, environment=environment)
    assert message in result.stderr
    assert not (tmp_path / "d").exists()


def test_a_failed_download_shows_apts_error_and_leaves_no_parts(tmp_path):
    environment = {"WAVETANK_CACHE_DIR": str(tmp_path)}
    mirror = f"file:{tmp_path}/no-mirror"
    result = wavetank("setup-guest", "--mirror", mirror, status=125, environment=environment)
    assert f"'{mirror} trixie Release'" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["guest.lock"]
