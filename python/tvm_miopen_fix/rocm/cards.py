"""The architectures of AMD's cards, by the names that they are sold under."""

import difflib
import re

# From AMD's "GPU hardware specifications" and LLVM's AMDGPU guide. A card that they leave out is
# here if libdrm's amdgpu.ids gives it the chip of one that they list. Names that are sold with two
# chips, such as Radeon 610M and 840M, are left out.
_CARDS = {
    "gfx900": "MI25, RX Vega 56, RX Vega 64",
    "gfx906": "MI50, MI60, Radeon VII, PRO VII",
    "gfx908": "MI100",
    "gfx90a": "MI210, MI250, MI250X",
    "gfx942": "MI300A, MI300X, MI308X, MI325X",
    "gfx950": "MI350X, MI355X",
    "gfx1010": "RX 5600 XT, RX 5600M, RX 5700, RX 5700 XT, RX 5700M, PRO W5700",
    "gfx1011": "PRO V520",
    "gfx1012": "RX 5300, RX 5300M, RX 5500, RX 5500 XT, RX 5500M, PRO W5500",
    "gfx1030": "RX 6800, RX 6800 XT, RX 6900 XT, RX 6950 XT, PRO W6800, PRO V620",
    "gfx1031": "RX 6700, RX 6700 XT, RX 6750 XT, RX 6750 GRE, RX 6700M, RX 6800M, RX 6850M XT",
    "gfx1032": "RX 6600, RX 6600 XT, RX 6650 XT, RX 6600M, RX 6650M, RX 6650M XT, RX 6600S, "
    "RX 6700S, RX 6800S, PRO W6600",
    "gfx1034": "RX 6400, RX 6500 XT, RX 6300M, RX 6500M, PRO W6400",
    "gfx1035": "Radeon 660M, Radeon 680M",
    "gfx1100": "RX 7900 XT, RX 7900 XTX, RX 7900 GRE, RX 7900M, PRO W7800, PRO W7900",
    "gfx1101": "RX 7700, RX 7700 XT, RX 7800 XT, RX 7800M, PRO W7700, PRO V710",
    "gfx1102": "RX 7600, RX 7600 XT, RX 7650 GRE, RX 7600M, RX 7600M XT, RX 7600S, RX 7700S, "
    "PRO W7500, PRO W7600",
    "gfx1103": "Radeon 740M, Radeon 760M, Radeon 780M",
    "gfx1150": "Radeon 880M, Radeon 890M",
    "gfx1151": "Radeon 8040S, Radeon 8050S, Radeon 8060S",
    "gfx1152": "Radeon 860M",
    "gfx1200": "RX 9060, RX 9060 XT",
    "gfx1201": "RX 9070, RX 9070 XT, RX 9070 GRE, AI PRO R9700",
}
# What does not tell cards apart: trade marks, the size of the memory, the form, virtual parts.
_NOISE = re.compile(r"\((?:tm|r)\)|\b(?:\d+ ?gb|dual slot|oam|vf|hf|lp|mxgpu)\b")
_BRANDS = re.compile(r"^(?:amd)?(?:radeon)?(?:instinct|rx|ai)?|(?:graphics|gpu)$")
_ARCHITECTURES = {card: arch for arch, cards in _CARDS.items() for card in cards.split(", ")}


def _key(name: str) -> str:
    """Returns the model alone, such as "7900xtx". PRO stays before a bare number: it is a Mac's."""
    words = re.sub(r"[^a-z0-9]", "", _NOISE.sub("", name.lower().replace("_", " ")))
    return re.sub(r"^pro(?=[a-z])", "", _BRANDS.sub("", words))


_BY_KEY = {_key(card): card for card in _ARCHITECTURES}


def architecture_of_card(name: str) -> str | None:
    """Returns that of a card such as "mi300x" or "AMD Radeon RX 7600". It never guesses."""
    card = _BY_KEY.get(_key(name))
    return _ARCHITECTURES[card] if card else None


def similar_cards(name: str) -> list[str]:
    """Returns up to four cards with a name like this one, each with its architecture."""
    keys = difflib.get_close_matches(_key(name), _BY_KEY, n=4, cutoff=0.7)
    return [f"{_BY_KEY[key]} ({_ARCHITECTURES[_BY_KEY[key]]})" for key in keys]
