"""Options that several commands share, in the spellings that people type."""

import argparse
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ..serving.rpc_connection import DEFAULT_LIMITS, TimeLimits

NamedShape = tuple[str, tuple[int, ...]]

_LARGEST_SIZE = 2**31 - 1


def path(text: str) -> Path:
    # The shell leaves the tilde in `--output=~/model.so`.
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def named_shape(text: str) -> NamedShape:
    """`x=1,3,224,224`, also with `x` between the sizes, or with brackets and spaces."""
    name, _, listed = text.rpartition("=")
    sizes = re.split(r"\s*[,xX\N{MULTIPLICATION SIGN}]\s*|\s+", listed.strip().strip("[](), "))
    if not name.strip() or not all(s.isdecimal() and 0 < int(s) <= _LARGEST_SIZE for s in sizes):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not an input's name and its sizes, each 1 or more, as in x=1,3,224,224"
        )
    return name.strip(), tuple(map(int, sizes))


def address(text: str) -> tuple[str, int]:
    host, _, port = text.strip().rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT, as in gpu-box:9090")
    return host.removeprefix("[").removesuffix("]"), int(port)


def count(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) <= _LARGEST_SIZE:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= _LARGEST_SIZE:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")


def shape_sets(given: list[NamedShape]) -> list[dict[str, tuple[int, ...]]]:
    """Each input's first shape, then each input's second, and so on; its last one stands in."""
    sets: list[dict[str, tuple[int, ...]]] = [{}]
    seen: Counter[str] = Counter()
    for name, shape in given:
        if seen[name] == len(sets):
            sets.append(dict(sets[-1]))
        for shapes in sets[seen[name] :]:
            shapes[name] = shape
        seen[name] += 1
    return sets


def single_shapes(given: list[NamedShape]) -> dict[str, tuple[int, ...]]:
    first, *others = shape_sets(given)
    if others:
        raise ValueError("--shape names an input twice. Only `tvm-miopen tune` takes several.")
    return first


def add_shape(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument(
        "--shape", type=named_shape, action="append", default=[], metavar="NAME=SIZES", help=help
    )


def add_library(parser: argparse.ArgumentParser, rpc_timeout: float = DEFAULT_LIMITS.call) -> None:
    """The library, and where it runs."""
    parser.add_argument("library", type=path, metavar="MODEL.so", help="made by `compile`")
    add_rpc(parser, rpc_timeout)


def add_rpc(parser: argparse.ArgumentParser, timeout: float = DEFAULT_LIMITS.call) -> None:
    parser.add_argument(
        "--rpc", type=address, metavar="HOST:PORT", help="use the GPU of this TVM RPC server"
    )
    parser.add_argument(
        "--rpc-timeout",
        type=lambda text: TimeLimits(call=seconds(text), acceptance=seconds(text)),
        default=TimeLimits(call=timeout),
        metavar="SECONDS",
        help=f"how long to wait for a busy server (default: {DEFAULT_LIMITS.acceptance:g}), "
        f"and for each call (default: {timeout:g})",
    )


def add_plans(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plans", type=path, metavar="MODEL.plans", help="made by `tune`; skips the search"
    )
