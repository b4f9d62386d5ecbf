"""Every tiling is right, with every matrix instruction. `ATTENTION_DRAWN=100` draws more."""

import os

import pytest

from support.drawing import ARCHITECTURES, check_on, make_tensors_huge
from support.drawn_attention import check

COUNT = int(os.getenv("ATTENTION_DRAWN", "6"))


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_drawn_attention_is_right(arch):
    tilings = check_on(arch, "support.drawn_attention", COUNT, per_model=6)
    assert any("keys" in tiling for tiling in tilings)


def test_huge_tensors_take_64_bit_addresses(monkeypatch):
    make_tensors_huge(monkeypatch)
    assert {"slices" in tiling for tiling in check(range(19, 23))} == {False, True}
