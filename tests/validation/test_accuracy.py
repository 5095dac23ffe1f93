"""The cheapest parts of `make validate`, which show if a change has upset the calibration."""

import pytest

from validation import report
from validation.families import FAMILIES, MEASUREMENTS, MICROBENCHMARKS, Result, compare
from wavetank.config import preset_names


@pytest.mark.parametrize("family", ["latency", "timed-loads"])
def test_latencies_on_the_mi300x_are_within_a_tenth(family):
    assert report.mean_error(compare(family, "mi300x", {})) < 0.1


def test_a_wrong_parameter_shows_as_an_error():
    assert report.mean_error(compare("timed-loads", "mi300x", {"l1.latency": 300})) > 0.3


def test_each_table_belongs_to_a_family_and_names_presets():
    assert {table.stem for table in MEASUREMENTS.glob("*.csv")} == set(FAMILIES)
    for family in FAMILIES.values():
        assert set(family.measurements()) <= set(preset_names())


def test_the_report_has_the_mean_absolute_error_and_the_worst_case_first():
    results = [
        Result("copy", MICROBENCHMARKS, "GB/s", "mi210", {"size": size}, 100, simulated)
        for size, simulated in ((1, 110), (2, 70))
    ]
    lines = report.tables(results).splitlines()
    assert "| copy | 20.0% (2) |" in lines
    assert lines[-2:] == [
        "| copy | mi210 | size=2 | 100 GB/s | -30% |",
        "| copy | mi210 | size=1 | 100 GB/s | +10% |",
    ]
