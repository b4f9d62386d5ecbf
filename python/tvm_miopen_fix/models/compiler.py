"""From an ONNX model to an exported library."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from .. import targets
from ..report import Decision, offload_report
from .files import replacing, require_library_name, require_writable
from .generation import explaining_tvm_errors, installed_generation
from .interface import Shapes
from .manifest import Manifest, write_source
from .onnx_graph import spec_of
from .onnx_import import normalise

# ONNX's checker would refuse these models up front, but also many old ones that work.
_MALFORMED_MODEL_ERRORS = (
    AttributeError,
    LookupError,
    TypeError,
    ZeroDivisionError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
)


@dataclass(frozen=True)
class Compiled:
    manifest: Manifest
    decisions: list[Decision]


def compile_onnx(
    model: onnx.ModelProto,
    library: Path,
    target: Any = None,
    shapes: Shapes | None = None,
    on_step: Callable[[str], None] = lambda step: None,
) -> Compiled:
    """Writes `library` for a TVM target: by default the GPU present; "llvm" for the CPU."""
    require_library_name(library)
    require_writable(library)
    generation = installed_generation()
    import tvm

    target = targets.target() if target is None else tvm.target.Target(target)
    on_step("Importing the model")
    try:
        model = normalise(model, shapes or {}, static=generation.NEEDS_STATIC_SHAPES)
    except _MALFORMED_MODEL_ERRORS as error:
        raise ValueError(f"The ONNX model is not valid ({error}). Export it again.") from error
    inputs, outputs = (
        tuple(map(spec_of, ends)) for ends in (model.graph.input, model.graph.output)
    )
    what = "the model"
    if not all(spec.is_static for spec in inputs):
        what += " with symbolic sizes (fixing them with --shape may help)"
    with explaining_tvm_errors(f"TVM cannot import {what}"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About names that it changes and users never see.
        imported = generation.import_model(model)
    on_step("Compiling kernels")
    with explaining_tvm_errors(f"TVM cannot compile {what}"), offload_report() as decisions:
        built = generation.build(imported, target)
    on_gpu = target.kind.name == "rocm"
    manifest = Manifest(
        generation=generation.NAME,
        tvm_version=tvm.__version__,
        device="rocm" if on_gpu else "cpu",
        architecture=str(target.attrs["mcpu"]) if on_gpu else None,
        convolutions=sum(d.offloaded and d.is_convolution for d in decisions),
        inputs=inputs,
        outputs=outputs,
    )
    on_step("Writing the library")
    with explaining_tvm_errors("Cannot link the library"), replacing(library) as draft:
        source = draft.with_name("manifest.cc")
        write_source(manifest, source)
        built.export_library(str(draft), addons=[str(source)])
    return Compiled(manifest, decisions)
