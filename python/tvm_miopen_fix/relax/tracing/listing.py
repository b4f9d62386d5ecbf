"""Lists the calls of a finished module, each with its nodes, its launches and its FLOP."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tvm import relax, tirx

from ...library.calls import ATTENTION, CONVOLUTION, KERNEL, PRODUCT, CallNote, Factor
from ...offload.convolution import CONV_FUNCTION
from ...offload.products import LAYER_FUNCTION, MATMUL_FUNCTION
from ...tvm_compat import ir, tir
from ...tvm_compat.types import Expr, IRModule, Size, Stmt
from .origins import Node, Origin, bindings_of, open_trace
from .work import Work

_LAYERS = r"Conv|MatMul|Gemm|Einsum|Attention"
_MOVES = r"^(Cast|Expand|Flatten|Identity|Reshape|Slice|Split|Squeeze|Transpose|Unsqueeze)$"
# The operators that name a call of each kind, the likeliest first. None stands for all others.
_MAIN_OPERATORS: dict[str, Sequence[str | None]] = {
    CONVOLUTION: ("Conv", None, _MOVES),
    PRODUCT: (_LAYERS, None, _MOVES),
    ATTENTION: ("Attention", "Softmax", None, _MOVES),
    KERNEL: ("Norm|Softmax|Pool|Reduce|Resize", None, _MOVES),
}


@dataclass(frozen=True)
class _Call:
    caller: str
    callee: str
    arguments: Sequence[Expr]
    launches: int
    origin: Origin

    @property
    def work(self) -> Work:
        works = [work for work in self.origin if isinstance(work, Work)]
        return works[0] if len(works) == 1 else Work(KERNEL, ())

    @property
    def nodes(self) -> list[Node]:
        """In the model's order. One that the import has added counts only for want of others."""
        nodes = sorted(node for node in self.origin if isinstance(node, Node))
        return [node for node in nodes if not node.is_added] or nodes[-1:]

    def note(self, in_layers: Collection[Node]) -> CallNote:
        kind, nodes = self.work.kind, self.nodes
        # A kernel may do the rest of a layer's nodes, such as their bias. Its own nodes name it.
        if own := [node for node in nodes if node not in in_layers]:
            main = _main_node(own, KERNEL)
        else:
            main = _main_node(nodes, PRODUCT if kind == KERNEL else kind)
        names = tuple(dict.fromkeys((node.operator, node.name) for node in (*main, *nodes)))
        flop = _at_run_time(self.work.factors, self.arguments)
        return CallNote(str(self.caller), str(self.callee), kind, names, self.launches, flop)


def list_calls(mod: IRModule) -> IRModule:
    """A pass that changes nothing, and ends the open trace. It runs once kernels are scheduled."""
    if not (trace := open_trace()):
        return mod
    calls = []
    launches = {
        name: _launches(function.body)
        for name, function in mod.functions_items()
        if isinstance(function, tirx.PrimFunc)
    }
    for name, function in mod.functions_items():
        if not isinstance(function, relax.Function):
            continue
        for variable, value in bindings_of(function.body):
            if (call := ir.kernel_call(value)) is not None and call[0] in launches:
                callee, arguments, count = call[0].name_hint, call[1], launches[call[0]]
            elif (callee := _library_function(value)) is not None:
                arguments = list(value.args)
                count = launches[arguments[1]] if callee == LAYER_FUNCTION else 1
            else:
                continue
            calls.append(_Call(name.name_hint, callee, arguments, count, trace.origin(variable)))
    in_layers = {node for call in calls if call.work.kind != KERNEL for node in call.nodes}
    trace.end([call.note(in_layers) for call in calls])
    return mod


def _library_function(value: Expr) -> str | None:
    if isinstance(value, relax.Call) and isinstance(value.op, relax.ExternFunc):
        name = str(value.op.global_symbol)
        return name if name in (CONV_FUNCTION, MATMUL_FUNCTION, LAYER_FUNCTION) else None
    return None


def _main_node(nodes: Sequence[Node], kind: str) -> list[Node]:
    """Returns the node that names a call of this kind, if there is any."""
    patterns = _MAIN_OPERATORS[kind]

    def rank(node: Node) -> int:
        matches = (k for k, each in enumerate(patterns) if each and re.search(each, node.operator))
        return next(matches, patterns.index(None))

    return sorted(nodes, key=rank)[:1]


def _at_run_time(factors: Sequence[Size], arguments: Sequence[Expr]) -> tuple[Factor, ...]:
    """Says where a call's arguments have each symbolic factor. Returns nothing if one is lost."""
    symbolic = [factor for factor in factors if not isinstance(factor, int)]
    found: list[Factor] = []
    for factor in symbolic:
        places = (
            (position, axis)
            for position, tensor in enumerate(map(ir.tensor_info, arguments))
            for axis, size in enumerate(tensor.shape if tensor else ())
            if ir.same_sizes([size], [factor])
        )
        if (place := next(places, None)) is None:
            return ()
        found.append(place)
    return (math.prod(f for f in factors if isinstance(f, int)), *found) if factors else ()


def _launches(host_code: Stmt | None) -> int:
    """Counts the launches on the shortest path that has any."""
    if host_code is None:
        return 0
    match tir.kind(host_code):
        case "AttrStmt" if host_code.attr_key == "thread_extent":
            return 1
        case "For" if host_code.kind == tirx.ForKind.THREAD_BINDING:
            return 1
        case "For" if tir.kind(host_code.extent) == "IntImm":
            return int(host_code.extent) * _launches(host_code.body)
        case "SeqStmt":
            return sum(map(_launches, host_code.seq))
        case "IfThenElse":
            sides = map(_launches, (host_code.then_case, host_code.else_case))
            return min(filter(None, sides), default=0)
        case "SBlockRealize":
            return _launches(host_code.block)
    return _launches(getattr(host_code, "body", None))
