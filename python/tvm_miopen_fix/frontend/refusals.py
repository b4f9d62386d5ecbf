"""The errors for nodes that have no converter, or whose converter fails."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import onnx_ir

from ..errors import ModelError, SetupError
from ..tvm_compat.types import Size
from .onnx.graph import name_of
from .operators.operation import Operation
from .operators.scalars import fixed_sizes
from .operators.tensor import Tensor

_log = logging.getLogger(__name__)

_NODES_NAMED = 3


def refuse_unsupported_operators(
    graph: onnx_ir.Graph, is_supported: Callable[[str, str], bool]
) -> None:
    """Lists all at once. `is_supported` gets a domain and an operator."""
    nodes = defaultdict(list)
    for node in graph.all_nodes():
        nodes[node.domain, node.op_type].append(repr(name_of(node)))
    lines = []
    for (domain, operator), names in sorted(nodes.items()):
        if not is_supported(domain, operator):
            more = f" and {len(names) - _NODES_NAMED} more" if len(names) > _NODES_NAMED else ""
            listed = ", ".join(names[:_NODES_NAMED])
            lines.append(f"  {domain}{'.' if domain else ''}{operator}, in {listed}{more}")
    if lines:
        raise ModelError(
            "\n".join(["The model has operators that are not supported:", *lines])
            + "\nExport it without them, or cut the model before them. The manual lists the "
            "supported operators in docs/operators.md."
        )


@contextmanager
def blaming(op: Operation, describe_shape: Callable[[Sequence[Size]], str]) -> Iterator[None]:
    """Turns an error of TVM or of a converter in the block into one that names the node."""
    try:
        yield
    except (SetupError, MemoryError, OSError):
        raise
    except Exception as error:
        _log.debug("Converting %s failed", op.label, exc_info=True)
        raise ModelError(_describe_failure(op, describe_shape)) from error


def _describe_failure(op: Operation, describe_shape: Callable[[Sequence[Size]], str]) -> str:
    tensors = [value for value in op.given if isinstance(value, Tensor)]
    inputs = ", ".join(f"{tensor.dtype} {describe_shape(tensor.shape)}" for tensor in tensors)
    is_fixed = all(fixed_sizes(tensor.shape) is not None for tensor in tensors)
    advice = "Simplify that part of the model" if is_fixed else "Fix the sizes with --shape"
    return (
        f"{op.label} cannot be converted with the inputs {inputs or '(none)'}. Either the ONNX "
        f"model is not valid, or this variant of the operator is not supported. {advice}, or "
        "export it again. --verbose shows TVM's own error."
    )
