"""Architectures by the names of cards, and lists of them as people type them."""

import pytest

import tvm_miopen_fix
from tvm_miopen_fix.rocm.architectures import architecture_named, architectures_named


@pytest.mark.parametrize(
    ("typed", "architecture"),
    [
        ("mi300x", "gfx942"),
        ("AMD Instinct MI300X VF", "gfx942"),
        ("Instinct\N{TRADE MARK SIGN} MI250X", "gfx90a"),
        ("MI-50 32GB", "gfx906"),
        ("AMD Radeon RX 7900 XTX", "gfx1100"),
        ("rx_7900_xtx", "gfx1100"),
        ("Radeon PRO W7900 Dual Slot", "gfx1100"),
        ("AMD Radeon(TM) 780M Graphics", "gfx1103"),
        ("AI PRO R9700", "gfx1201"),
        ("r9700", "gfx1201"),
        ("8060S", "gfx1151"),
        ("RX 9060 XT 16 GB", "gfx1200"),
        *(("RX 7600", "gfx1102"), ("RX 7700S", "gfx1102"), ("7700xt", "gfx1101")),
        *(("RX 6800", "gfx1030"), ("RX 6800M", "gfx1031"), ("RX 6800S", "gfx1032")),
        *(("W7800", "gfx1100"), ("RX 7800 XT", "gfx1101")),
        ("gfx90a:sramecc+:xnack-", "gfx90a"),
    ],
)
def test_a_name_gives_its_architecture(typed, architecture):
    assert architecture_named(typed) == architecture


@pytest.mark.parametrize(
    "typed", ["", "Radeon", "AMD Radeon Graphics", "RX 7900 XTXX", "Pro 5600M", "840M", "RTX 4090"]
)
def test_nothing_is_guessed(typed):
    with pytest.raises(ValueError, match="is not an AMD GPU architecture"):
        architectures_named(typed)


def test_similar_cards_are_suggested():
    with pytest.raises(ValueError, match=r"similar names are .*MI300X \(gfx942\)"):
        architecture_named("MI300")


@pytest.mark.parametrize(
    "typed",
    [
        "gfx1030,gfx942",
        "gfx1030;gfx942;",
        " gfx1030 GFX942:xnack- ",
        "amdgcn-amd-amdhsa--gfx1030:xnack- Instinct MI300X",
        "RX 6800 XT, Instinct MI300X",
        ["gfx1030", "mi300x"],
    ],
)
def test_spellings_of_a_list(typed):
    assert architectures_named(typed) == ("gfx1030", "gfx942")


def test_a_target_is_for_one_card():
    assert tvm_miopen_fix.target("Instinct MI210").attrs["mcpu"] == "gfx90a"
    with pytest.raises(ValueError, match="A target is for one architecture"):
        tvm_miopen_fix.target("gfx90a,gfx942")
