"""Every tiling is right, with every matrix instruction. `LAYERS_DRAWN=200` draws more layers."""

import os

import pytest

from support.drawing import ARCHITECTURES, check_on, make_tensors_huge
from support.drawn_layers import check, draw
from tvm_miopen_fix.relax.kernels.tiled.problems import Problem

COUNT = int(os.getenv("LAYERS_DRAWN", "16"))


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_drawn_layers_are_exact(arch):
    tilings = check_on(arch, "support.drawn_layers", COUNT, per_model=16)
    assert {"box" in tiling for tiling in tilings} == {False, True}
    assert any("box" in tiling for tiling in tilings[::4])  # These are channels-first.


@pytest.mark.parametrize("is_tiny", [False, True])
def test_huge_tensors_take_64_bit_addresses(is_tiny, monkeypatch):
    """Fixed sizes keep their tiling. Symbolic ones take the kernel for any size, tiled or not."""
    monkeypatch.setattr(Problem, "is_tiny", is_tiny)
    make_tensors_huge(monkeypatch)
    assert any(any(draw(seed).is_symbolic) for seed in range(10))
    check(range(10))
