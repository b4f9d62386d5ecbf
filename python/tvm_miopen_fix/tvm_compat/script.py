"""Writes statements of TIR with TVM's builder, in the same way on every supported release."""

import functools
import importlib
from typing import Any, cast

from .tir import nodes
from .types import Buffer, PrimExpr

_NAME = nodes.__name__.rpartition(".")[2]  # "tir" with Relay, and "tirx" after it.
script: Any = importlib.import_module(f"tvm.script.ir_builder.{_NAME}")


def local_buffer(dtype: str) -> Buffer:
    """Returns one element in a thread's registers, for the rest of the statement being written."""
    if _NAME == "tirx":
        return cast(Buffer, script.alloc_buffer([1], dtype, scope="local"))
    # Here an allocation has a body, which ends with the statement around it.
    frame = script.allocate([1], dtype, "local")
    frame.add_callback(functools.partial(frame.__exit__, None, None, None))
    return nodes.decl_buffer([1], dtype, data=frame.__enter__(), scope="local")


def atomic_add(load: PrimExpr, amount: int) -> PrimExpr:
    """Adds to the int32 that `load` reads, and gives its former value."""
    address = nodes.address_of(load)
    return nodes.call_intrin("int32", f"{_NAME}.atomic_add", address, amount)
