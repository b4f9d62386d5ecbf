"""Converts the operators that make a tensor from sizes or constants."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from tvm import relax, te, tirx

from ....support.arrays import Array
from ....tvm_compat.releases import RELAX
from ....tvm_compat.types import PrimExpr, Size
from ...onnx.graph import LARGEST_SHAPE_TENSOR
from ...relax.known import Known, known_of, numbers_of
from ...relax.operation import RelaxOperation
from ...relax.sizes.expressions import as_expression, is_number
from ..operation import Results
from ..registry import converts
from ..scalars import Index, fixed_sizes, only_element, real_type
from ..tensor import Tensor

_CONSTANT_TYPES = {"value_int": "int64", "value_ints": "int64", "value": None}
_CONSTANT_TYPES |= {"value_float": "float32", "value_floats": "float32"}


def is_small(shape: Sequence[Size]) -> bool:
    return (fixed := fixed_sizes(shape)) is not None and math.prod(fixed) <= LARGEST_SHAPE_TENSOR


def moved_ahead(op: RelaxOperation, move: Callable[[Array], Array]) -> Tensor | None:
    """Returns input 0 with its elements moved by a function of NumPy, if they are known."""
    if (value := known_of(op.input(0))) is None:
        return None
    array = move(value.read())
    if value.is_symbolic:
        return op.tensor(Known.of_numbers(array.reshape(-1).tolist(), array.shape, value.dtype))
    return op.tensor(Known.of(array))


@converts("Constant", on=RELAX)
def _literal(op: RelaxOperation) -> Results:
    ((name, value),) = op.attributes.items()
    if name not in _CONSTANT_TYPES:
        op.refuse(f"has a {name}, and only dense numbers are supported. Export it with those.")
    return op.tensor(Known.of(np.asarray(value, _CONSTANT_TYPES[name])))


@converts("Shape", on=RELAX)
def _shape(op: RelaxOperation) -> Results:
    return op.vector(op.input(0).shape[op.attribute("start", 0) : op.attributes.get("end")])


@converts("Size", on=RELAX)
def _size(op: RelaxOperation) -> Results:
    return op.tensor(Known.of_numbers([op.algebra.product(op.input(0).shape)], [], "int64"))


@converts("ConstantOfShape", on=RELAX)
def _constant_of_shape(op: RelaxOperation) -> Results:
    value = op.attribute("value", np.zeros(1, np.float32)).reshape(())
    sizes = op.simplified(op.sizes(0))
    if is_small(sizes):
        return op.filled(sizes, value, value.dtype.name)
    return op.apply("broadcast_to", [op.constant(value)], relax.ShapeExpr(sizes))


@converts("Range", on=RELAX)
def _range(op: RelaxOperation) -> Results:
    count, dtype = op.algebra.as_size(_length_of_range(op)), op.input(0).dtype
    start, step = numbers_of(op.input(0)), numbers_of(op.input(2))
    if start and step and is_small([count]):
        numbers = [start[0] + i * step[0] for i in range(int(count))]
        return op.tensor(Known.of_numbers(numbers, [len(numbers)], dtype))
    wide = "int64" if "int" in dtype else real_type(dtype)

    def element(index: Index, first: te.Tensor, stride: te.Tensor) -> PrimExpr:
        start = only_element(first).astype(wide)
        return (start + index[0].astype(wide) * only_element(stride)).astype(dtype)

    return op.compute([count], element, op.input(0), op.input(2))


def _length_of_range(op: RelaxOperation) -> Size:
    algebra, is_float = op.algebra, "float" in op.input(0).dtype
    known = [numbers_of(op.input(index)) for index in range(3)]
    if known[2] is not None and is_number(known[2][0]):
        op.require(known[2][0] != 0, "needs a step that is not 0")
        if not is_float:
            (start,), (limit,) = (op.sizes(index, signed=True) for index in (0, 1))
            span = limit - start if known[2][0] > 0 else start - limit
            if known[1] is None and is_number(start) and start >= 0 and known[2][0] > 0:
                span = op.program.read_integers(op.input(1))[0][0] - start
            return algebra.maximum(algebra.simplify((span - 1) // abs(known[2][0]) + 1), 0)
    if all(known):
        start, limit, step = (numbers[0] for numbers in known if numbers)
        if all(map(is_number, (start, limit, step))):
            return int(max(math.ceil((limit - start) / step), 0))
        start, limit, step = (
            as_expression(n, "float64").astype("float64") for n in (start, limit, step)
        )
        return algebra.maximum(algebra.to_integer(tirx.ceil((limit - start) / step)), 0)

    def length(_: Index, *bounds: te.Tensor) -> PrimExpr:
        start, limit, step = (only_element(bound).astype("float64") for bound in bounds)
        steps = tirx.Select(step.equal(0), tirx.const(-1, "float64"), (limit - start) / step)
        return tirx.Select(step.equal(0), steps, tirx.max(tirx.ceil(steps), 0)).astype("int64")

    return op.read_sizes(op.compute([1], length, *op.inputs))[0]
