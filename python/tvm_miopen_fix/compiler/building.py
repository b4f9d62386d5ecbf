"""From an ONNX model to an exported library. Importing this imports neither ONNX nor TVM."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import SetupError
from ..library.calls import CallNote
from ..library.options import CompileOptions
from ..offload.report import Decision, offload_report
from ..rocm import stand_in
from ..rocm.architectures import normalise, present_architecture
from ..support.files import replacing, require_library_name, require_writable
from ..support.progress import Watcher, report, watching
from ..tvm_compat.errors import explaining_tvm_errors
from ..tvm_compat.llvm import INSTALL_AMDGPU, NO_AMDGPU, generates_amdgpu_code
from ..tvm_compat.releases import RELAY, installed_generation, require_onnx, tvm_version
from ..tvm_compat.types import IRModule, Target, TvmObject
from . import targets

if TYPE_CHECKING:
    import onnx
    import onnx_ir

    from ..library.manifest import Manifest
    from ..library.signature import Shapes

    Source = Path | onnx.ModelProto | onnx_ir.Model


@dataclass(frozen=True)
class Compiled:
    manifest: "Manifest"
    decisions: list[Decision]


def compile_onnx(
    model: "str | os.PathLike[str] | onnx.ModelProto",
    library: str | os.PathLike[str],
    arch: str | None = None,
    shapes: "Shapes | None" = None,
    fp16: bool = False,
    layout: str = "auto",
    depthwise: str = "own",
    *,
    keep_fp32: Sequence[str] | None = None,
    kernels: str = "auto",
    on_step: Callable[[str], None] = lambda step: None,
) -> Compiled:
    """Compiles an ONNX model to a library for an AMD GPU. With `arch`, it needs no GPU.

    Args:
        model: The path of an ONNX file, or an `onnx.ModelProto`, which is not changed.
        library: The file to write, ending in ".so". It is replaced whole or not at all.
        arch: An architecture such as "gfx1102". By default, that of the GPU present.
        shapes: Fixes the symbolic sizes of inputs, as in `{"x": (1, 3, 224, 224)}`.
        fp16: Computes a float32 model in float16. Inputs, outputs and sums stay float32, and so
            does a node whose weights do not fit, with a warning in the log. A run in which an
            activation overflows float16 raises an error that names the node.
        layout: The layout that convolutions run in: "nchw", "nhwc", or "auto" for the one that is
            faster on `arch`. Inputs and outputs keep the model's layout.
        depthwise: Whose kernels run depthwise convolutions on Relax: "own" or "miopen".
        keep_fp32: The nodes that `fp16` leaves in float32: names, or patterns such as "head/*".
        kernels: Whose kernels run other convolutions and matrix products on Relax: "own", which
            needs only HIP, "miopen" for MIOpen and rocBLAS, or "auto" for the faster in each layer.
        on_step: Is told of each step as it starts.

    Returns:
        The library's `manifest`, which lists its inputs and outputs, and the `decisions` about
        where each layer, softmax and slow kernel runs.

    Raises:
        ValueError: A file or an argument is wrong, or the model has a node that is not supported.
        SetupError: Something is missing from this machine, or TVM cannot compile the model.
    """
    library = Path(library)
    kept = () if keep_fp32 is None else keep_fp32
    options = CompileOptions(
        arch, shapes or {}, bool(fp16), layout, depthwise, keep_fp32=kept, kernels=kernels
    )
    source = Path(model) if isinstance(model, str | os.PathLike) else model
    require_library_name(library)
    require_writable(library, sparing=(source,) if isinstance(source, Path) else ())
    require_onnx()
    import onnx

    from ..frontend.onnx.reader import read_model

    if not isinstance(source, Path | onnx.ModelProto):
        raise ValueError(
            f"The model is a {type(model).__name__}. Give a file's path or an onnx.ModelProto."
        )
    # In a list, so that no variable here keeps the weights alive once they are imported.
    read: list[Source] = [read_model(source) if isinstance(source, Path) else source]
    options = replace(options, arch=present_architecture() if arch is None else normalise(arch))
    with watching(_once_for_each_step(on_step)):
        report("Starting TVM")
        installed_generation()
        if not stand_in.active() and not generates_amdgpu_code():
            raise SetupError(f"{NO_AMDGPU} {INSTALL_AMDGPU}")
        return build_library(read.pop(), library, options)


def _once_for_each_step(on_step: Callable[[str], None]) -> Watcher:
    started: set[str] = set()

    def watch(step: str, _done: int, _total: int | None) -> None:
        if step not in started:
            started.add(step)
            on_step(step)

    return watch


def build_library(
    model: "Source", library: Path, options: CompileOptions | None = None
) -> Compiled:
    """Writes `library`, by default for the GPU present."""
    options = options or CompileOptions()
    require_library_name(library)
    require_writable(library)
    generation = installed_generation()
    import tvm

    from ..frontend.importer import advice_on_sizes, import_model
    from ..library.checksum import append_checksum
    from ..library.manifest import Manifest, write_source

    on_gpu = options.device == "rocm"
    if on_gpu:
        target = targets.target(
            options.arch,
            layout=options.layout,
            depthwise=options.depthwise,
            kernels=options.kernels,
        )
    else:
        target = tvm.target.Target("llvm")
    report("Importing the model")
    with _noting_calls() as calls:
        imported = import_model(model, options.shapes, options.fp16, options.keep_fp32)
        del model
        gc.collect()  # The ONNX graph has cycles, and holds a copy of the weights.
        report("Compiling kernels")
        with (
            explaining_tvm_errors("TVM cannot compile the model", advice_on_sizes(imported.inputs)),
            offload_report() as decisions,
        ):
            built = _build(imported.module, target)
    manifest = Manifest(
        generation=generation.name,
        tvm_version=tvm_version(),
        device=options.device,
        architecture=str(target.attrs["mcpu"]) if on_gpu else None,
        convolutions=sum(d.offloaded and d.is_convolution for d in decisions),
        inputs=imported.inputs,
        outputs=imported.outputs,
        fp16=options.fp16,
        layout=options.layout,
        depthwise=options.depthwise,
        keep_fp32=tuple(options.keep_fp32),
        kernels="miopen" if generation is RELAY else options.kernels,
        contests=sum(decision.place == "contest" for decision in decisions),
        calls=tuple(calls),
        metadata=imported.metadata,
    )
    del imported  # Its weights, which folding has replaced.
    report("Writing the library")
    with explaining_tvm_errors("Cannot link the library"), replacing(library) as draft:
        source = draft.with_name("manifest.cc")
        write_source(manifest, source)
        built.export_library(str(draft), addons=[str(source)], **_export_options())
        append_checksum(draft)
    return Compiled(manifest, decisions)


@contextmanager
def _noting_calls() -> Iterator[list[CallNote]]:
    """Yields a list that afterwards has the calls of the model that is compiled in the block."""
    calls: list[CallNote] = []
    if installed_generation() is RELAY:
        yield calls
        return
    from ..relax.tracing.origins import tracing

    with tracing() as trace:
        yield calls
    calls += trace.calls


def _export_options() -> dict[str, object]:
    if installed_generation() is RELAY:
        return {}
    from ..relax.export import pack_imports

    return {"fpack_imports": pack_imports}


def _build(module: IRModule, target: Target) -> TvmObject:
    """Returns an object with TVM's `export_library`."""
    if installed_generation() is RELAY:
        from ..relay.building import build

        return build(module, target)
    import tvm

    from ..relax.numerics.index_checks import guard_kernels

    # Only ROCm's pipeline is ours, but our gathers rely on their guards on the CPU too.
    guarded = module if target.kind.name == "rocm" else guard_kernels(module)
    return tvm.compile(guarded, target)
