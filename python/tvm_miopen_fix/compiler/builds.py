"""Imports a model once, and builds it for any number of targets."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import onnx
import onnx_ir
import tvm

from ..frontend.importer import advice_on_sizes, import_model
from ..library.calls import CallNote
from ..library.options import CompileOptions
from ..offload.report import Decision, offload_report
from ..tvm_compat.errors import explaining_tvm_errors
from ..tvm_compat.releases import RELAY, installed_generation
from ..tvm_compat.types import IRModule, Target, TvmObject

if TYPE_CHECKING:
    from ..relax.tracing.origins import Trace


@dataclass(frozen=True)
class Build:
    executable: TvmObject  # What `tvm.compile` or `relay.build` returns.
    decisions: list[Decision]
    calls: tuple[CallNote, ...]


class Builder:
    """Holds an imported model, with the node that each of its variables comes from."""

    def __init__(self, model: Path | onnx.ModelProto | onnx_ir.Model, options: CompileOptions):
        with _tracing() as self._trace:
            imported = import_model(model, options.shapes, options.fp16, options.keep_fp32)
        self._module = imported.module
        self.inputs, self.outputs = imported.inputs, imported.outputs
        self.metadata, self.weights = imported.metadata, imported.weights

    def build(self, target: Target, *, is_last: bool) -> Build:
        """Compiles the model. The last build lets go of the weights that folding has replaced."""
        module = self._module
        with (
            explaining_tvm_errors("TVM cannot compile the model", advice_on_sizes(self.inputs)),
            offload_report() as decisions,
            _tracing() as trace,
        ):
            if trace and self._trace:
                _copy_origins(module, self._trace, trace)
            if is_last:
                del self._module, self._trace
            executable = _compile(module, target)
        return Build(executable, decisions, tuple(trace.calls) if trace else ())


def _tracing() -> "AbstractContextManager[Trace | None]":
    if installed_generation() is RELAY:
        return nullcontext()
    from ..relax.tracing.origins import tracing

    return tracing()


def _copy_origins(module: IRModule, source: "Trace", copy: "Trace") -> None:
    """A build uses up its trace, so each starts from a copy of the import's."""
    from ..relax.tracing.origins import bindings_of

    source.follow(module)
    for function in module.functions.values():
        if isinstance(function, tvm.relax.Function):
            for variable in (*function.params, *(v for v, _ in bindings_of(function.body))):
                copy.attach(variable, source.origin(variable))
    copy.follow(module)


def _compile(module: IRModule, target: Target) -> TvmObject:
    if installed_generation() is RELAY:
        from ..relay.building import build

        return build(module, target)
    from ..relax.amdgpu.parallel import building_ahead
    from ..relax.numerics.index_checks import guard_kernels

    # Only ROCm's pipeline is ours, but our gathers rely on their guards on the CPU too.
    guarded = module if target.kind.name == "rocm" else guard_kernels(module)
    with building_ahead(target):
        return tvm.compile(guarded, target)
