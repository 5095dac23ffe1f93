"""The choice between KVM and software emulation, with files in the place of the machine's."""

import pytest

from wavetank.guest import options


@pytest.mark.parametrize(
    ("flags", "has_device", "emulates", "expected"),
    [
        ("fpu vmx avx2", True, False, True),
        ("fpu svm avx2", True, False, True),
        ("fpu svm avx2", True, True, False),
        ("fpu svm avx2", False, False, False),
        ("fpu svm_lock avx2", True, False, False),
    ],
)
def test_kvm_is_used_where_it_can_be(tmp_path, monkeypatch, flags, has_device, emulates, expected):
    (tmp_path / "cpuinfo").write_text(f"flags : {flags}\n")
    if has_device:
        (tmp_path / "kvm").touch()
    monkeypatch.setattr(options, "_KVM", tmp_path / "kvm")
    monkeypatch.setattr(options, "_PROCESSORS", tmp_path / "cpuinfo")
    assert options.may_use_kvm(options.GuestOptions(emulates=emulates)) is expected
