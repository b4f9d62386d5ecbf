"""One parser reads the sizes of `workspace_limit` and of `tvm-miopen sim --memory`."""

import pytest

from tvm_miopen_fix.control import native


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("512", 512),
        (" 1 mib ", 2**20),
        ("1.5G", 3 * 2**29),
        ("512MB", 512 * 10**6),
        ("-1", None),
        ("1 parsec", None),
    ],
)
def test_only_units_such_as_mb_are_decimal(text, size):
    assert native().parse_size(text) == size
