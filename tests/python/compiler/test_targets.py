import pytest

import tvm_miopen_fix


@pytest.mark.parametrize(
    ("arch", "lanes"),
    [
        ("gfx908", 64),
        ("gfx90a", 64),
        ("gfx942", 64),
        ("gfx1030", 32),
        ("gfx1100", 32),
        ("gfx1102", 32),
        ("gfx1200", 32),
        ("gfx1201", 32),
    ],
)
def test_target_has_the_wavefront_of_its_architecture(arch, lanes):
    target = tvm_miopen_fix.target(arch)
    assert target.attrs["mcpu"] == arch
    assert target.attrs["thread_warp_size"] == lanes
    assert list(target.attrs["libs"]) == ["miopen", "rocblas"]


@pytest.mark.parametrize(
    "typed", [" GFX90A\n", "gfx90a:sramecc+:xnack-", "amdgcn-amd-amdhsa--gfx90a:xnack-"]
)
def test_architecture_may_be_pasted_from_rocminfo(typed):
    assert tvm_miopen_fix.target(typed).attrs["mcpu"] == "gfx90a"


@pytest.mark.parametrize("typed", ["", "sm_80", "gfx11", "gfx110x", "1102"])
def test_unknown_architecture_is_refused_with_examples(typed):
    with pytest.raises(ValueError, match=r"not an AMD GPU architecture.*gfx1102"):
        tvm_miopen_fix.target(typed)
