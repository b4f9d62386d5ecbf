"""The table of our converters. A module enters its own when it is imported."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from ...tvm_compat.releases import RELAX, RELAY, Generation
from .operation import Results

MICROSOFT = "com.microsoft"

Converter = Callable[..., Results]  # Of an `Operation`, or of one generation's subclass.
_Converter = TypeVar("_Converter", bound=Converter)
_TABLE: dict[Generation, dict[tuple[str, str], Converter]] = {RELAX: {}, RELAY: {}}


def converts(
    *op_types: str, domain: str = "", on: Generation | None = None
) -> Callable[[_Converter], _Converter]:
    """Makes a function the converter of these operators, by default on both generations of TVM."""

    def register(converter: _Converter) -> _Converter:
        for generation in [on] if on else _TABLE:
            for op_type in op_types:
                if _TABLE[generation].setdefault((domain, op_type), converter) is not converter:
                    raise ValueError(f"{op_type} has two converters on {generation.name}.")
        return converter

    return register


def converters(generation: Generation) -> Mapping[tuple[str, str], Converter]:
    """Returns ours by domain and operator. TVM's own converters take the other operators."""
    return _TABLE[generation]
