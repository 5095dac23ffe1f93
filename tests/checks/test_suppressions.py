"""Files of suppressions, as editors save them."""

import pytest

from wavetank.checks.suppressions import read_suppressions
from wavetank.errors import UsageError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_editor_will_do(encoding, tmp_path):
    (path := tmp_path / "known").write_bytes("Race: fill\r\n# é\r\n*:a.hip:3".encode(encoding))
    assert read_suppressions([path]) == [("race", "fill"), ("*", "a.hip:3")]


def test_an_endless_file_is_refused():
    with pytest.raises(UsageError, match="the limit is 16MiB"):
        read_suppressions(["/dev/zero"])
