"""Turns Relax's matrix products into calls of rocBLAS."""

from tvm import relax

from ...offload.products import MATMUL_FUNCTION, Product
from ...offload.report import Decision, record
from ...tvm_compat import ir
from ...tvm_compat.types import Expr, Size
from ..rewriting import Rewriter

# From the operands' type to those that the product may have.
_OUTPUT_DTYPES = {
    "float32": ("float32",),
    "float16": ("float16", "float32"),
    "bfloat16": ("bfloat16", "float32"),
}


def offload_matmul(call: Expr, rewriter: Rewriter) -> Expr | None:
    if not is_product(call) or not suits_rocblas(call):
        return leave_product(call, rewriter)
    product, operands = describe_product(call, rewriter)
    record(Decision("matmul", _description(call)))
    arguments = (*operands, *product.packed_arguments())
    return relax.call_dps_packed(MATMUL_FUNCTION, arguments, ir.known_info(call).as_type())


def leave_product(call: Expr, _rewriter: Rewriter) -> Expr | None:
    """A rule that only reports the products that stay with TVM's formula."""
    if ir.operator_name(call) == "matmul":
        record(Decision("matmul", _description(call), "its types or shapes suit no matrix kernel"))
    return None


def _description(call: Expr) -> str:
    return " * ".join(str(ir.tensor_info(operand) or "?") for operand in call.args)


def is_product(call: Expr) -> bool:
    """Tells whether it multiplies matrices of known shapes, in types that matrix kernels have."""
    if ir.operator_name(call) != "matmul":
        return False
    a, b, output = (ir.tensor_info(expr) for expr in (*call.args, call))
    if a is None or b is None or output is None or min(len(a.shape), len(b.shape)) < 2:
        return False
    return has_matrix_types(a.dtype, b.dtype, output.dtype)


def has_matrix_types(left: str, right: str, output: str) -> bool:
    return left == right and output in _OUTPUT_DTYPES.get(left, ())


def suits_rocblas(call: Expr) -> bool:
    output = ir.known_info(call)
    return all(_has_regular_batch(ir.known_info(operand), output) for operand in call.args)


def describe_product(call: Expr, rewriter: Rewriter) -> tuple[Product, list[Expr]]:
    """Returns the product and its operands."""
    (a, transpose_a), (b, transpose_b) = (_untransposed(arg, rewriter) for arg in call.args)
    return Product(transpose_a, transpose_b), [a, b]


def _has_regular_batch(operand: ir.TensorInfo, output: ir.TensorInfo) -> bool:
    """rocBLAS steps through a batch with one stride: an operand has every matrix, or only one."""

    def sizes(tensor: ir.TensorInfo) -> list[Size]:
        return [size for size in tensor.shape[:-2] if not ir.is_one(size)]

    return not sizes(operand) or ir.same_sizes(sizes(operand), sizes(output))


def transpose_source(operand: Expr, rewriter: Rewriter) -> Expr | None:
    """Returns the tensor from which a swap of the last two axes makes this one."""
    source, info = rewriter.definition(operand), ir.tensor_info(operand)
    # Only what the block computes itself is sure to be in scope together with its own operand.
    is_local = isinstance(operand, relax.DataflowVar)
    if not info or not is_local or ir.operator_name(source) != "permute_dims":
        return None
    rank = len(info.shape)
    is_swap = ir.permutation(source, rank) == [*range(rank - 2), rank - 1, rank - 2]
    return source.args[0] if is_swap else None


def _untransposed(operand: Expr, rewriter: Rewriter) -> tuple[Expr, bool]:
    """Looks through a swap of the last two axes, which costs a product nothing."""
    source = transpose_source(operand, rewriter)
    return rewriter.current(operand if source is None else source), source is not None
