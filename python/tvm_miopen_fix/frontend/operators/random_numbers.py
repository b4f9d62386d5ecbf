"""Random numbers, as a hash of the node's seed, the number of the run and the element's place.

The count of runs is kept on the GPU, so the host need not wait or take part.
"""

import math
import zlib
from collections.abc import Callable, Sequence

import numpy as np
from tvm import te

from ...offload.kernel_language import Cell, GlobalArray, count_up, threads
from ...tvm_compat.tir import product, unflattened
from ...tvm_compat.types import PrimExpr, Size
from .operation import Operation, Results
from .registry import converts
from .tensor import Tensor

_BITS = 24  # Those of float32.


def _unsigned(value: int) -> PrimExpr:
    return te.const(value, "uint64")


def _scrambled(value: PrimExpr) -> PrimExpr:
    """The finaliser of SplitMix64."""
    bits = Cell(value)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits.value = (bits.value ^ (bits.value >> _unsigned(shift))) * _unsigned(factor)
    return Cell(bits.value ^ (bits.value >> _unsigned(31))).value


def _counter(op: Operation) -> Tensor:
    """The count of runs, then the node's key, which also keeps TVM from merging it with another."""
    seed = int(np.float32(op.number("seed", 0.0)).view("uint32"))
    words = np.array([0, zlib.crc32(op.label.encode()), seed], "uint32")
    return op.variable(words.view("int32"))


def _drawn(
    op: Operation, shape: Sequence[Size], draw: Callable[[PrimExpr, PrimExpr], PrimExpr]
) -> Tensor:
    """`draw` makes each element of two uniform numbers in [0, 1)."""

    def program(counter: GlobalArray, result: GlobalArray, run: GlobalArray) -> None:
        count_up(counter, run)
        with threads(product(result.shape)) as thread:
            offset = thread.astype("uint64") * _unsigned(0x9E3779B97F4A7C15)
            name, seed, count = (
                word.astype("uint32").astype("uint64") for word in (counter(1), counter(2), run(0))
            )
            key = _scrambled((name << _unsigned(32)) | seed)
            bits = _scrambled(_scrambled(key + count) + offset)
            fields = ((bits >> _unsigned(shift)) & _unsigned(2**_BITS - 1) for shift in (0, 32))
            uniform = (field.astype("int32").astype("float32") * 2.0**-_BITS for field in fields)
            result[unflattened(thread, result.shape)] = draw(*uniform)

    return op.launch(program, [_counter(op)], (shape, "float32"), ([1], "int32"))[0]


def _shape_and_type(op: Operation) -> tuple[Sequence[Size], str]:
    if op.op_type.endswith("Like"):
        return op.input(0).shape, op.element_type("dtype", op.input(0).dtype)
    return op.attribute("shape"), op.element_type("dtype", "float32")


@converts("RandomUniform", "RandomUniformLike")
def _uniform(op: Operation) -> Results:
    (shape, dtype), low = _shape_and_type(op), op.number("low", 0.0)
    return (_drawn(op, shape, lambda u, _: u) * (op.number("high", 1.0) - low) + low).astype(dtype)


@converts("RandomNormal", "RandomNormalLike")
def _normal(op: Operation) -> Results:
    shape, dtype = _shape_and_type(op)
    standard = _drawn(
        op, shape, lambda u, v: te.sqrt(te.abs(te.log(1.0 - u)) * 2.0) * te.cos(v * math.tau)
    )
    return (standard * op.number("scale", 1.0) + op.number("mean", 0.0)).astype(dtype)


@converts("Bernoulli")
def _bernoulli(op: Operation) -> Results:
    chance = op.input(0)
    hits = _drawn(op, chance.shape, lambda u, _: u) < chance.astype("float32")
    return hits.astype(op.element_type("dtype", chance.dtype))
