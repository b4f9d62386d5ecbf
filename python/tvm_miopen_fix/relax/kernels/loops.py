"""The general schedule: moves any code that touches device memory from the host to the GPU."""

from collections.abc import Callable, Sequence

from tvm import tirx

from ...offload.opaque_arithmetic import hide_values
from ...offload.report import GENERAL_SCHEDULE, ONE_THREAD
from ...tvm_compat import tir
from ...tvm_compat.types import Buffer, PrimExpr, Stmt, TvmObject
from . import builders
from .grids import thread_for_each
from .lowering import lower
from .reading import NotAStageError, Reader
from .thread_groups import Gpu

Report = Callable[[str, str], None]  # Is told which slow schedule a loop nest gets, and why.
_CPU_LIBRARIES = ("tvm.contrib.sort.", "tvm.contrib.random.", "tvm.contrib.cblas.")
_HOST_CALLS = ("tvm_call_packed", "tvm_call_cpacked", "tvm_call_packed_lowered")
_PARTS = {
    "For": ("min", "extent", "body"),
    "While": ("condition", "body"),
    "IfThenElse": ("condition", "then_case", "else_case"),
    "AttrStmt": ("body",),
}


class HostAccessError(Exception):
    """The host would have to read or write the GPU's memory."""


def on_gpu(statement: Stmt, gpu: Gpu, report: Report) -> Stmt:
    """Makes kernels of the parts of a statement that touch device memory outside any kernel."""
    if not _has_loose_access(statement):
        return statement
    kind, needs_host = tir.kind(statement), any(map(_needs_host, tir.find(statement)))
    if kind == "SeqStmt":
        return _sequence_on_gpu(builders.statements(statement), gpu, report, needs_host)
    if kind == "SBlockRealize" and (needs_host or _only_groups(statement.block)):
        return _block_on_gpu(statement, gpu, report, needs_host)
    if needs_host or kind in ("Bind", "AttrStmt"):
        return _inner_on_gpu(statement, gpu, report)
    return _kernel(statement, gpu, report)


def _has_loose_access(statement: Stmt) -> bool:
    """Whether it touches device memory outside kernels."""
    if _is_launch(statement):
        return False
    kind = tir.kind(statement)
    if kind == "SeqStmt":
        parts = builders.statements(statement)
    elif kind == "SBlockRealize":
        block = statement.block
        parts = [statement.predicate, *statement.iter_values, block.init, block.body]
    elif kind in _PARTS:
        parts = [getattr(statement, name) for name in _PARTS[kind]]
    else:
        return any(_touches_memory(n) or _is_cpu_library(n) for n in tir.find(statement))
    return any(_has_loose_access(part) for part in parts if part is not None)


def _sequence_on_gpu(parts: Sequence[Stmt], gpu: Gpu, report: Report, needs_host: bool) -> Stmt:
    shared = [p for p in parts if tir.kind(p) == "AllocBuffer" and _is_global(p.buffer)]
    if needs_host or not any(map(_is_private_state, parts)):
        return builders.sequence(
            [
                builders.allocation(p.buffer) if _is_among(p, shared) else on_gpu(p, gpu, report)
                for p in parts
            ]
        )
    serial = _kernel(
        builders.sequence([part for part in parts if not _is_among(part, shared)]), gpu, report
    )
    return builders.sequence([*(builders.allocation(part.buffer) for part in shared), serial])


def _is_among(node: TvmObject, others: Sequence[TvmObject]) -> bool:
    return any(map(node.same_as, others))


def _inner_on_gpu(s: Stmt, gpu: Gpu, report: Report) -> Stmt:
    """The statement itself stays on the host."""
    kind = tir.kind(s)
    if kind == "IfThenElse":
        _require_no_access(s.condition)
        otherwise = None if s.else_case is None else on_gpu(s.else_case, gpu, report)
        return tirx.IfThenElse(s.condition, on_gpu(s.then_case, gpu, report), otherwise)
    if kind == "For":
        _require_no_access(s.min, s.extent)
        body = on_gpu(s.body, gpu, report)
        return tirx.For(s.loop_var, s.min, s.extent, s.kind, body, None, s.annotations, s.step)
    if kind == "While":
        _require_no_access(s.condition)
        return tirx.While(s.condition, on_gpu(s.body, gpu, report))
    if kind == "AttrStmt":
        return tirx.AttrStmt(s.node, s.attr_key, s.value, on_gpu(s.body, gpu, report))
    _require_no_access(s)
    return s


def _block_on_gpu(realize: Stmt, gpu: Gpu, report: Report, needs_host: bool) -> Stmt:
    block = realize.block
    start = [] if block.init is None else [block.init]
    _require_no_access(realize.predicate, *realize.iter_values, *start)
    # TVM would move a block's buffers into a kernel that alone uses them, as each thread's own.
    kept = [buffer for buffer in block.alloc_buffers if needs_host and not _is_global(buffer)]
    fixed = [tirx.AllocBuffer(b) for b in block.alloc_buffers if not _is_among(b, kept)]
    body = on_gpu(builders.sequence([*fixed, block.body]), gpu, report)
    moved = type(block)(
        *(block.iter_vars, block.reads, block.writes, block.name_hint, body, block.init),
        *(kept, block.match_buffers, block.annotations),
    )
    return type(realize)(realize.iter_values, realize.predicate, moved)


def _require_own_registers(statement: Stmt) -> None:
    """Neither the host nor another kernel can hand a kernel its local or shared memory."""
    nodes = tir.find(statement)
    own = {node.buffer for node in nodes if tir.kind(node) == "AllocBuffer"}
    own.update(b for node in nodes if tir.kind(node) == "SBlock" for b in node.alloc_buffers)
    for buffer in (tir.buffer_of(node) for node in nodes if _is_access(node)):
        if not _is_global(buffer) and buffer not in own:
            raise HostAccessError(f"its host code copies between `{buffer.name}` and a tensor")


def _kernel(statement: Stmt, gpu: Gpu, report: Report) -> Stmt:
    try:
        return lower([Reader().stage(statement)], (), gpu)
    except NotAStageError as error:
        reason = str(error)
    _require_own_registers(statement)
    if loops := _independent_loops(statement):
        report(GENERAL_SCHEDULE, reason)
        return thread_for_each(loops, hide_values(loops[-1].body), gpu.block)
    report(ONE_THREAD, "it has no loop whose steps are independent")
    return thread_for_each([], hide_values(statement), 1)


def _independent_loops(statement: Stmt) -> Sequence[Stmt]:
    """The outer loops that say they are parallel, or that only give a block a spatial axis."""
    nest = []
    while tir.kind(statement) == "For":
        nest.append(statement)
        statement = statement.body
    spatial, others = set[PrimExpr](), set[PrimExpr]()
    if tir.kind(statement) == "SBlockRealize":
        for axis, value in zip(statement.block.iter_vars, statement.iter_values, strict=True):
            is_spatial = axis.iter_type == axis.DataPar and tir.kind(value) == "Var"
            (spatial if is_spatial else others).update(_variables(value))
    loops: list[Stmt] = []
    for loop in nest:
        bounds = [*tir.find(loop.min), *tir.find(loop.extent)]
        fixed = loop.step is None and not any(tir.kind(node) == "BufferLoad" for node in bounds)
        used = _variables(loop.min) | _variables(loop.extent)
        free = loop.kind == tirx.ForKind.PARALLEL or loop.loop_var in spatial - others
        if not (fixed and free and used.isdisjoint(outer.loop_var for outer in loops)):
            break
        loops.append(loop)
    return loops


def _variables(expression: PrimExpr) -> set[PrimExpr]:
    return {node for node in tir.find(expression) if tir.kind(node) == "Var"}


def _only_groups(block: Stmt) -> bool:
    return not block.iter_vars and block.init is None


def _is_private_state(statement: Stmt) -> bool:
    """Whether later statements need something of it that one kernel cannot pass to another."""
    if tir.kind(statement) == "Bind":
        return any(map(_touches_memory, tir.find(statement)))
    return tir.kind(statement) == "AllocBuffer" and not _is_global(statement.buffer)


def _is_launch(node: TvmObject) -> bool:
    if tir.kind(node) == "For":
        return bool(node.kind == tirx.ForKind.THREAD_BINDING)
    return tir.kind(node) == "AttrStmt" and node.attr_key == "thread_extent"


def _needs_host(node: TvmObject) -> bool:
    """Whether it launches a kernel, or calls a packed function or another one of the module."""
    if tir.kind(node) != "Call":
        return _is_launch(node)
    return tir.kind(node.op) == "GlobalVar" or str(node.op.name).rpartition(".")[2] in _HOST_CALLS


def _is_global(buffer: Buffer) -> bool:
    return bool(buffer.scope() == "global")


def _is_cpu_library(node: TvmObject) -> bool:
    return tir.kind(node) == "StringImm" and node.value.startswith(_CPU_LIBRARIES)


def _is_access(node: TvmObject) -> bool:
    return tir.kind(node) in ("BufferLoad", "BufferStore")


def _touches_memory(node: TvmObject) -> bool:
    return _is_access(node) and _is_global(tir.buffer_of(node))


def _require_no_access(*roots: Stmt | PrimExpr) -> None:
    for node in (node for root in roots for node in tir.find(root)):
        if _touches_memory(node):
            buffer = tir.buffer_of(node)
            raise HostAccessError(f"its host code uses the elements of `{buffer.name}`")
        if _is_cpu_library(node):
            raise HostAccessError(f"it calls {node.value}, which runs on the CPU")
