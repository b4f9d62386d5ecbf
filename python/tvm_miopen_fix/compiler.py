"""From an ONNX model to an exported library. Importing this imports neither ONNX nor TVM."""

import gc
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import targets
from .choices import Choices
from .errors import SetupError, explaining_tvm_errors
from .files import replacing, require_library_name, require_writable
from .generation import (
    INSTALL_AMDGPU,
    NO_AMDGPU,
    RELAY,
    generates_amdgpu_code,
    installed_generation,
    require_onnx,
)
from .layouts import runs_channels_last
from .report import Decision, offload_report
from .rocm import stand_in
from .rocm.architectures import normalise

if TYPE_CHECKING:
    import onnx
    import onnx_ir

    from .deploy.manifest import Manifest
    from .interface import Shapes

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
    on_step: Callable[[str], None] = lambda step: None,
) -> Compiled:
    """Compiles an ONNX model to a library for an AMD GPU. With `arch`, it needs no GPU.

    Args:
        model: The path of an ONNX file, or an `onnx.ModelProto`, which is not changed.
        library: The file to write, ending in ".so". It is replaced whole or not at all.
        arch: An architecture such as "gfx1102". By default, that of the GPU present.
        shapes: Fixes the symbolic sizes of inputs, as in `{"x": (1, 3, 224, 224)}`.
        fp16: Computes a float32 model in float16. Inputs, outputs and sums stay float32, and so
            does a node whose weights do not fit, with a warning in the log.
        layout: The layout that convolutions run in: "nchw", "nhwc", or "auto" for the one that is
            faster on `arch`. Inputs and outputs keep the model's layout.
        depthwise: Whose kernels run depthwise convolutions on Relax: "own" or "miopen".
        on_step: Is told of each step as it starts.

    Returns:
        The library's `manifest`, which lists its inputs and outputs, and the `decisions` about
        where each convolution and softmax runs.

    Raises:
        ValueError: A file or an argument is wrong, or the model has a node that is not supported.
        SetupError: Something is missing from this machine, or TVM cannot compile the model.
    """
    library = Path(library)
    sizes = _checked_shapes(shapes or {})
    choices = Choices(layout, depthwise)
    if not isinstance(arch, str | None):
        raise ValueError(f"arch is {arch!r}, but a library is for one architecture. Give its name.")
    source = Path(model) if isinstance(model, str | os.PathLike) else model
    require_library_name(library)
    require_writable(library, sparing=(source,) if isinstance(source, Path) else ())
    require_onnx()
    import onnx

    from .frontend.reader import read_model

    if not isinstance(source, Path | onnx.ModelProto):
        raise ValueError(
            f"The model is a {type(model).__name__}. Give a file's path or an onnx.ModelProto."
        )
    # In a list, so that no variable here keeps the weights alive once they are imported.
    read: list[Source] = [read_model(source) if isinstance(source, Path) else source]
    name = targets.present_architecture() if arch is None else normalise(arch)
    on_step("Starting TVM")
    installed_generation()
    if not stand_in.active() and not generates_amdgpu_code():
        raise SetupError(f"{NO_AMDGPU} {INSTALL_AMDGPU}")
    target = targets.target(name, layout=choices.layout, depthwise=choices.depthwise)
    return build_library(read.pop(), library, target, sizes, on_step, fp16=bool(fp16))


def _checked_shapes(shapes: "Shapes") -> dict[str, tuple[int, ...]]:
    wrong = ValueError(
        f"shapes is {shapes!r}, but must give inputs their sizes, each 1 or more, as in "
        '{"x": (1, 3, 224, 224)}.'
    )
    try:
        checked = {name: tuple(map(operator.index, shape)) for name, shape in shapes.items()}
    except (AttributeError, TypeError) as error:
        raise wrong from error
    if any(size < 1 for shape in checked.values() for size in shape):
        raise wrong
    return checked


def build_library(
    model: "Source",
    library: Path,
    target: Any = None,
    shapes: "Shapes | None" = None,
    on_step: Callable[[str], None] = lambda step: None,
    *,
    fp16: bool = False,
) -> Compiled:
    """Writes `library` for a TVM target: by default the GPU present; "llvm" for the CPU."""
    require_library_name(library)
    require_writable(library)
    generation = installed_generation()
    import tvm

    from .deploy.manifest import Manifest, write_source
    from .frontend.importer import describe_model, import_model

    target = targets.target() if target is None else tvm.target.Target(target)
    on_step("Importing the model")
    imported = import_model(model, shapes or {}, _edit_for(target, fp16=fp16))
    del model
    gc.collect()  # The ONNX graph has cycles, and holds a copy of the weights.
    on_step("Compiling kernels")
    with (
        explaining_tvm_errors(f"TVM cannot compile {describe_model(imported.inputs)}"),
        offload_report() as decisions,
    ):
        built = _build(imported.module, target)
    on_gpu = target.kind.name == "rocm"
    choices = Choices.of(target)
    manifest = Manifest(
        generation=generation.NAME,
        tvm_version=tvm.__version__,
        device="rocm" if on_gpu else "cpu",
        architecture=str(target.attrs["mcpu"]) if on_gpu else None,
        convolutions=sum(d.offloaded and d.is_convolution for d in decisions),
        inputs=imported.inputs,
        outputs=imported.outputs,
        fp16=fp16,
        layout=choices.layout,
        depthwise=choices.depthwise,
    )
    del imported  # Its weights, which folding has replaced.
    on_step("Writing the library")
    with explaining_tvm_errors("Cannot link the library"), replacing(library) as draft:
        source = draft.with_name("manifest.cc")
        write_source(manifest, source)
        built.export_library(str(draft), addons=[str(source)], **_export_options())
    return Compiled(manifest, decisions)


def build_like(manifest: "Manifest", model: "Source", library: Path) -> None:
    """Compiles `model` for the device, and with the options and shapes, of another library."""
    choices = {"layout": manifest.layout, "depthwise": manifest.depthwise}
    target = targets.target(manifest.architecture, **choices) if manifest.architecture else "llvm"
    fixed = {s.name: tuple(map(int, s.shape or ())) for s in manifest.inputs if s.is_static}
    build_library(model, library, target, fixed, fp16=manifest.fp16)


def _edit_for(target: Any, *, fp16: bool) -> "Callable[[onnx_ir.Model], None] | None":
    from .frontend.group_norms import keep_channels_apart
    from .precision.conversion import convert_to_float16

    edits = [convert_to_float16] if fp16 else []
    on_relax_gpu = target.kind.name == "rocm" and installed_generation() is not RELAY
    if on_relax_gpu and runs_channels_last(target, "float16"):
        edits.insert(0, keep_channels_apart)

    def edit(model: "onnx_ir.Model") -> None:
        for step in edits:
            step(model)

    return edit if edits else None


def _export_options() -> dict[str, Any]:
    if installed_generation() is RELAY:
        return {}
    from .relax.export import pack_imports

    return {"fpack_imports": pack_imports}


def _build(module: Any, target: Any) -> Any:
    """Gives something with TVM's `export_library`."""
    if installed_generation() is RELAY:
        from .relay.building import build

        return build(module, target)
    import tvm

    from .relax.legalize import guard_kernels

    # Only ROCm's pipeline is ours, but our gathers rely on their guards on the CPU too.
    return tvm.compile(module if target.kind.name == "rocm" else guard_kernels()(module), target)
