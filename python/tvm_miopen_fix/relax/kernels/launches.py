"""Makes a kernel of Relax from a function that is written in `offload.kernel_language`."""

from collections.abc import Callable, Sequence

from tvm import relax, tirx
from tvm.script.ir_builder import IRBuilder
from tvm.script.ir_builder import tirx as script

from ...offload.kernel_language import BLOCK, GlobalArray, with_atomics
from ...offload.opaque_arithmetic import hide_values
from ...offload.report import ONE_THREAD
from ...tvm_compat import ir, tir
from ...tvm_compat.tir import int64
from ...tvm_compat.types import BlockBuilder, Expr, Stmt
from .grids import thread_for_each
from .loops import Report

MARK = "tvm_miopen_fix.launches"  # An attribute of the functions that `call` makes.


def call(
    builder: BlockBuilder,
    name: str,
    program: Callable[..., None],
    inputs: Sequence[Expr],
    outputs: Sequence[ir.TensorInfo],
) -> Expr:
    """Returns a call of what `program` writes when it gets a `GlobalArray` for each tensor."""
    with IRBuilder() as writer, script.prim_func(is_private=True, s_tir=True):
        script.func_attr({MARK: True, "tirx.noalias": True, **ir.NOT_FUSED})
        arrays = []
        for number, tensor in enumerate([*map(ir.known_info, inputs), *outputs]):
            shape = [
                size if isinstance(size, int) else tirx.Var(f"size{number}_{axis}", "int64")
                for axis, size in enumerate(tensor.shape)
            ]
            buffer = script.Buffer(list(map(int64, shape)), tensor.dtype)
            arrays.append(GlobalArray(script.arg(f"tensor{number}", buffer), shape, tensor.dtype))
        with script.sblock("root"):
            program(*arrays)
    function = builder.add_func(writer.get(), name)
    return relax.call_tir(function, list(inputs), [output.as_type() for output in outputs])


def on_gpu(body: Stmt, report: Report) -> Stmt:
    """Gives each launch its blocks and threads. `report` is told of a loop in a lone thread."""

    def launched(loop: Stmt) -> Stmt:
        if loop.kind != tirx.ForKind.PARALLEL:
            return loop
        if (
            tir.kind(loop.extent) == "IntImm"
            and int(loop.extent) == 1
            and tir.find(loop.body, tirx.For)
        ):
            report(ONE_THREAD, "its steps depend on each other")
        return thread_for_each([loop], hide_values(loop.body), BLOCK)

    return tir.rewrite(with_atomics(body), (tirx.For,), launched)
