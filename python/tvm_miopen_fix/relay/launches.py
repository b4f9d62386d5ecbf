"""Makes a stage of Relay from a function that is written in `offload.kernel_language`."""

from collections.abc import Callable, Sequence

from tvm import te, tir
from tvm.script.ir_builder import IRBuilder
from tvm.target import Target

from ..offload.kernel_language import BLOCK, GlobalArray, with_atomics
from ..tvm_compat.script import script
from ..tvm_compat.tir import rewrite
from ..tvm_compat.types import Buffer, Size, Stmt
from .hooks import Tensors


def stage(
    name: str,
    program: Callable[..., None],
    inputs: Tensors,
    outputs: Sequence[tuple[Sequence[Size], str]],
) -> list[te.Tensor]:
    """Returns the tensors that `program` writes when it gets a `GlobalArray` for each tensor."""

    def write(given: Sequence[Buffer], results: Sequence[Buffer]) -> Stmt:
        arrays = [GlobalArray(b, list(map(int, b.shape)), str(b.dtype)) for b in (*given, *results)]
        with IRBuilder() as writer, script.attr(0, "extern_scope", 0):
            program(*arrays)
        body: Stmt = writer.get().body
        target = Target.current(allow_none=True)
        if target is None or "gpu" not in target.keys:
            return body
        return rewrite(with_atomics(body), (tir.For,), _launched)

    shapes, dtypes = [list(shape) for shape, _ in outputs], [dtype for _, dtype in outputs]
    made = te.extern(shapes, list(inputs), write, name=name, dtype=dtypes)
    return made if isinstance(made, list) else [made]


def _launched(loop: Stmt) -> Stmt:
    if loop.kind != tir.ForKind.PARALLEL:
        return loop
    if not (count := int(loop.extent)):
        return tir.Evaluate(0)
    block, thread = te.thread_axis("blockIdx.x"), te.thread_axis("threadIdx.x")
    position = block.var.astype("int64") * BLOCK + thread.var
    body: Stmt = tir.LetStmt(
        loop.loop_var, position, tir.IfThenElse(loop.loop_var < count, loop.body, None)
    )
    body = tir.AttrStmt(thread, "thread_extent", BLOCK, body)
    return tir.AttrStmt(block, "thread_extent", -(-count // BLOCK), body)
