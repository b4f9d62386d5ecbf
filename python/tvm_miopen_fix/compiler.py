"""From an ONNX model to an exported library."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from . import targets
from .deploy.manifest import Manifest, write_source
from .errors import explaining_tvm_errors
from .files import replacing, require_library_name, require_writable
from .frontend.importer import describe_model, import_model
from .generation import RELAY, installed_generation
from .interface import Shapes
from .report import Decision, offload_report


@dataclass(frozen=True)
class Compiled:
    manifest: Manifest
    decisions: list[Decision]


def build_library(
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
    imported = import_model(model, shapes or {})
    on_step("Compiling kernels")
    with (
        explaining_tvm_errors(f"TVM cannot compile {describe_model(imported.inputs)}"),
        offload_report() as decisions,
    ):
        built = _build(imported.module, target)
    on_gpu = target.kind.name == "rocm"
    manifest = Manifest(
        generation=generation.NAME,
        tvm_version=tvm.__version__,
        device="rocm" if on_gpu else "cpu",
        architecture=str(target.attrs["mcpu"]) if on_gpu else None,
        convolutions=sum(d.offloaded and d.is_convolution for d in decisions),
        inputs=imported.inputs,
        outputs=imported.outputs,
    )
    on_step("Writing the library")
    with explaining_tvm_errors("Cannot link the library"), replacing(library) as draft:
        source = draft.with_name("manifest.cc")
        write_source(manifest, source)
        built.export_library(str(draft), addons=[str(source)])
    return Compiled(manifest, decisions)


def _build(module: Any, target: Any) -> Any:
    """Gives something with TVM's `export_library`."""
    if installed_generation() is RELAY:
        from .relay.building import build

        return build(module, target)
    import tvm

    return tvm.compile(module, target)
