"""How many floating-point operations a convolution, a product or attention takes.

A multiplication with its addition counts as two. Nothing else counts, such as an epilogue or a
softmax, and a term counts even if it is padding or is masked.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tvm import relax

from ...library.calls import ATTENTION, CONVOLUTION, PRODUCT
from ...offload.convolution import CONV_FUNCTION
from ...offload.products import MATMUL_FUNCTION
from ...tvm_compat import ir, tir
from ...tvm_compat.types import Expr, IRModule, PrimExpr, Size
from ..graph.inlining import sizes_in_call, substituted
from ..kernels.attention.parts import Attention, attention_in
from .origins import bindings_of, open_trace

_Shape = Sequence[Size]


@dataclass(frozen=True, eq=False)
class Work:
    kind: str
    factors: Sequence[Size]  # Of its FLOP. A symbolic one must be a size of one of the tensors.


def note_work(mod: IRModule) -> IRModule:
    """A pass that changes nothing. It runs before fusion, while each call is still one operator."""
    if trace := open_trace():
        for function in mod.functions.values():
            if isinstance(function, relax.Function):
                for variable, value in bindings_of(function.body):
                    if work := _work_of(value, mod):
                        trace.attach(variable, [work])
    return mod


def _work_of(call: Expr, mod: IRModule) -> Work | None:
    if ir.operator_name(call) == "call_tir":
        if attention := attention_in(kernel := mod[call.args[0]]):
            return Work(ATTENTION, _attention(attention, sizes_in_call(call, kernel)))
        name = str(call.args[0].name_hint)
    elif ir.operator_name(call) == "call_dps_packed":
        name = str(call.args[0].global_symbol)
    else:
        return None
    if name == CONV_FUNCTION:
        name = "conv2d_transpose" if int(call.args[1].fields[2].value) else "conv2d"
    name = "matmul" if name == MATMUL_FUNCTION else name
    for pattern, kind, flop in _RULES:
        if re.fullmatch(rf"{pattern}\d*", name):  # TVM numbers the kernels that have one name.
            shapes = [x.shape for x in map(ir.tensor_info, call.args[1].fields) if x]
            result = ir.tensor_info(call)
            # A converter's other kernels, such as that of a mask, have its operator's name too.
            if result and len(shapes) >= 2 and all(shapes[:2]):
                return Work(kind, flop(shapes, result.shape))
    return None


def _convolution(operands: Sequence[_Shape], result: _Shape) -> list[Size]:
    return [2, *result, *operands[1][1:]]  # In both layouts, the weights start with the outputs.


def _transposed_convolution(operands: Sequence[_Shape], _result: _Shape) -> list[Size]:
    return [2, *operands[0], *operands[1][1:]]


def _depthwise_convolution(operands: Sequence[_Shape], result: _Shape) -> list[Size]:
    weights = operands[1]  # OIHW or IHWO, where I is 1.
    return [2, *result, *(weights[:-1] if ir.is_one(weights[0]) else weights[1:])]


def _product(operands: Sequence[_Shape], result: _Shape) -> list[Size]:
    a, b = operands[:2]
    is_transposed = min(len(a), len(b)) > 1 and not ir.same_sizes([a[-2]], [result[-2]])
    return [2, *result, a[-2 if is_transposed else -1]]


def _attention(attention: Attention, sizes: Mapping[PrimExpr, PrimExpr]) -> list[Size]:
    queries, _, values = (stage.outputs[0].stored.shape for stage in attention.operands)
    factors = (substituted(size, sizes) for size in (*queries[:-1], values[-2]))
    features = int(queries[-1]) + int(values[-1])
    return [2 * features, *map(tir.plain_size, factors)]


# By the name of the kernel: its kind, and the factors of its FLOP.
_RULES = (
    (r"(group_)?conv\dd", CONVOLUTION, _convolution),
    (r"(group_)?conv\dd_transpose", CONVOLUTION, _transposed_convolution),
    (r"depthwise_conv2d", CONVOLUTION, _depthwise_convolution),
    (r"matmul", PRODUCT, _product),
)
