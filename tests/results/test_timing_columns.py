import pytest

from wavetank.config import load_gpu
from wavetank.results.timing_columns import columns_of


@pytest.mark.parametrize(
    ("stem", "name"),
    [("mine", "mine"), ("cycles", "custom_cycles"), ("waves", "custom_waves"), ("=1", "custom_=1")],
)
def test_the_users_counter_hides_no_column_and_is_no_formula(tmp_path, stem, name):
    (tmp_path / f"{stem}.py").touch()
    gpu = load_gpu("mi210", {"cu.counter": str(tmp_path / f"{stem}.py")})
    assert columns_of(gpu, taken=["cycles"])[-1].name == name
