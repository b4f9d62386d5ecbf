"""Every tiling is right, with every matrix instruction. `ATTENTION_DRAWN=100` draws more."""

import os

import pytest

from support.drawn_attention import check
from support.processes import last_json, run_python

COUNT = int(os.getenv("ATTENTION_DRAWN", "6"))
ARCHITECTURES = ["gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_drawn_attention_is_right(arch):
    first = 10_000 * ARCHITECTURES.index(arch)
    child = run_python(
        f"""
        import json
        from support.drawn_attention import check
        seeds = range({first}, {first + COUNT})
        print(json.dumps([t for k in range(0, len(seeds), 6) for t in check(seeds[k : k + 6])]))
        """,
        sim_options=["--arch", arch],
        timeout=60 * COUNT,
    )
    tilings = last_json(child)
    assert len(tilings) == COUNT
    assert any("keys" in tiling for tiling in tilings)


def test_huge_tensors_take_64_bit_addresses(monkeypatch):
    for name in ("sizes", "tiled.layers", "tiled.copying"):
        monkeypatch.setattr(f"tvm_miopen_fix.relax.kernels.{name}.ORDINARY_ELEMENTS", 128)
    assert {"slices" in tiling for tiling in check(range(19, 23))} == {False, True}
