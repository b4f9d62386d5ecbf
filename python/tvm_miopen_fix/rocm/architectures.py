"""AMD GPU architectures: their names, and the one in this machine."""

import ctypes
import functools
import logging
import re
from collections.abc import Iterable

from ..errors import SetupError
from .cards import architecture_of_card, similar_cards
from .libraries import device_properties, open_hip

_log = logging.getLogger(__name__)
# The major version, then one hexadecimal digit each for the minor version and the stepping.
_GPU = re.compile(r"gfx([6-9]|1\d)([0-9a-f])([0-9a-f])")
# One code object for a whole family, such as gfx11-generic or gfx10-3-generic.
_GENERIC = re.compile(r"gfx(9|1\d)(?:-(\d))?-generic")


def normalise(arch: str) -> str:
    """The bare name, also from what `rocminfo` prints, such as `gfx90a:sramecc+:xnack-`."""
    name = arch.strip().lower().removeprefix("amdgcn-amd-amdhsa--").partition(":")[0]
    if not (_GPU.fullmatch(name) or _GENERIC.fullmatch(name)):
        raise ValueError(
            f"{arch!r} is not an AMD GPU architecture. Give one name such as gfx90a, gfx942, "
            "gfx1102 or gfx11-generic; `tvm-miopen doctor` prints that of your GPU."
        )
    return name


def architecture_named(text: str) -> str:
    """Returns the architecture that a user means by its name or by a card's, such as "RX 7600"."""
    if "gfx" in text.lower():
        return normalise(text)
    if arch := architecture_of_card(text):
        return arch
    similar = ", ".join(similar_cards(text))
    raise ValueError(
        f"{text!r} is not an AMD GPU architecture, nor a card that is known here. "
        + (f"Cards with similar names are {similar}. " if similar else "")
        + "Give a name such as gfx90a, gfx1102, gfx11-generic, mi300x or 'RX 7600'; "
        "`tvm-miopen doctor` prints that of your GPU."
    )


def architectures_named(texts: str | Iterable[str]) -> tuple[str, ...]:
    """Returns those in lists such as "gfx1030,mi300x" or "gfx90a;gfx942", with any repeats."""
    listed = texts if isinstance(texts, str) else ",".join(texts)
    # Spaces are part of a card's name, but end that of an architecture.
    separated = re.sub(r"[\w-]*gfx[^\s,;]*", r",\g<0>,", listed, flags=re.IGNORECASE)
    names = [name for name in re.split(r"[,;]", separated) if name.strip()]
    return tuple(architecture_named(name.strip()) for name in names or [listed])


def is_generic(arch: str) -> bool:
    """Whether it names a family of GPUs."""
    return _GENERIC.fullmatch(normalise(arch)) is not None


def isa_version(arch: str) -> int:
    """The number by which ROCm's device library knows it: 9010 for gfx90a, 11002 for gfx1102."""
    name = normalise(arch)
    numbers = _GPU.fullmatch(name) or _GENERIC.fullmatch(name)
    assert numbers is not None
    major, minor, stepping = (*numbers.groups("0"), "0")[:3]
    return int(major) * 1000 + int(minor, 16) * 100 + int(stepping, 16)


def device_architecture(index: int = 0) -> str | None:
    """The architecture of the GPU of this number, or None without HIP or without that GPU."""
    present = _present_architectures()
    return present[index] if 0 <= index < len(present) and _GPU.fullmatch(present[index]) else None


def first_architecture() -> str | None:
    """The first GPU's architecture, with a warning if the machine has GPUs of other kinds too."""
    if arch := device_architecture():
        _say_which_was_chosen(_present_architectures())
    return arch


def _present_architectures() -> tuple[str, ...]:
    try:
        hip = open_hip().functions
    except SetupError as error:
        _log.info("%s", error)
        return ()
    count = ctypes.c_int()
    if hip.hipGetDeviceCount(ctypes.byref(count)) != 0:
        return ()
    devices = (device_properties(hip, index) for index in range(count.value))
    return tuple(device.architecture.partition(":")[0] for device in devices)


def present_architecture() -> str:
    """Returns the architecture to compile for when the user names none."""
    if arch := first_architecture():
        _log.info("No architecture was given; the GPU present is a %s", arch)
        return arch
    raise SetupError(
        "No architecture was given and there is no AMD GPU here to ask. Name the one to compile "
        'for: tvm_miopen_fix.target("gfx1102"), mcpu in a target of your own (-mcpu=gfx1102), or '
        "--arch gfx1102 on the command line."
    )


@functools.cache
def _say_which_was_chosen(present: tuple[str, ...]) -> None:
    if len(set(present)) > 1:
        _log.warning(
            "This machine has several kinds of GPU (%s). The first, %s, was chosen. For another, "
            "name its architecture, or set HIP_VISIBLE_DEVICES.",
            ", ".join(f"rocm:{index} is a {arch}" for index, arch in enumerate(present)),
            present[0],
        )
