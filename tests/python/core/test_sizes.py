"""One parser reads the sizes of `workspace_limit` and of `tvm-miopen sim --memory`."""

import pytest

from tvm_miopen_fix.control import native


@pytest.mark.parametrize(
    ("text", "as_limit", "as_memory"),
    [
        ("512", 512, 512),
        (" 1 mib ", 2**20, 2**20),
        ("1.5G", 3 * 2**29, 3 * 2**29),
        ("512MB", 512 * 10**6, 512 * 2**20),
        ("-1", None, None),
        ("1 parsec", None, None),
    ],
)
def test_only_decimal_units_differ(text, as_limit, as_memory):
    assert native().parse_size(text, bytes_in_kb=1000) == as_limit
    assert native().parse_size(text, bytes_in_kb=1024) == as_memory
