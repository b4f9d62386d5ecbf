"""From an ONNX model to an exported library. Importing this imports neither ONNX nor TVM."""

import gc
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import SetupError
from ..library.options import CompileOptions
from ..offload.report import Decision
from ..rocm import stand_in
from ..rocm.compile_tools import code_object_version, require_linker
from ..rocm.linking import require_host_linker
from ..support.files import require_library_name, require_writable
from ..support.garbage import collecting_rarely
from ..support.progress import Watcher, report, watching
from ..tvm_compat.llvm import INSTALL_AMDGPU, NO_AMDGPU, generates_amdgpu_code
from ..tvm_compat.releases import RELAY, installed_generation, require_onnx, tvm_version
from ..tvm_compat.types import Target
from .targets import target

if TYPE_CHECKING:
    import onnx
    import onnx_ir

    from ..library.manifest import Manifest
    from ..library.signature import Shapes

    Source = Path | onnx.ModelProto | onnx_ir.Model

_FEW_WEIGHTS = 2**23  # A copy of so many is not worth the time of a garbage collection.


@dataclass(frozen=True)
class Compiled:
    manifest: "Manifest"
    decisions_by_architecture: dict[str | None, list[Decision]]

    @property
    def decisions(self) -> list[Decision]:
        """Those for the first architecture."""
        return self.decisions_by_architecture[self.manifest.architecture]


@collecting_rarely()
def compile_onnx(
    model: "str | os.PathLike[str] | onnx.ModelProto",
    library: str | os.PathLike[str],
    arch: str | Sequence[str] | None = None,
    shapes: "Shapes | None" = None,
    fp16: bool = False,
    layout: str = "auto",
    depthwise: str = "own",
    *,
    keep_fp32: Sequence[str] | None = None,
    kernels: str = "auto",
    on_step: Callable[[str], None] = lambda step: None,
) -> Compiled:
    """Compiles an ONNX model to a library for AMD GPUs. With `arch`, it needs no GPU.

    Args:
        model: The path of an ONNX file, or an `onnx.ModelProto`, which is not changed.
        library: The file to write, ending in ".so". It is replaced whole or not at all.
        arch: An architecture such as "gfx1102", a generic target such as "gfx11-generic", or a
            card such as "RX 7600". On Relax, a list of them gives one library that runs on all.
            By default, that of the GPU present.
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
        where each layer, softmax and slow kernel runs. Those are for the first architecture, and
        `decisions_by_architecture` has them for each.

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
    options = replace(options, arch=options.architectures)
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
    from ..library.manifest import Manifest, Variant
    from .builds import Builder
    from .writing import writing_library

    targets = _targets(options)
    report("Importing the model")
    builder = Builder(model, options)
    del model
    if builder.weights > _FEW_WEIGHTS:
        gc.collect()  # The ONNX graph has cycles, and holds a copy of the weights.
    variants, decisions = [], {}
    with writing_library(library, several=len(targets) > 1) as writer:
        for number, (arch, its_target) in enumerate(targets.items(), 1):
            if len(targets) > 1:
                report(f"Compiling for {arch} ({number} of {len(targets)})")
            report("Compiling kernels")
            build = builder.build(its_target, is_last=number == len(targets))
            decisions[arch] = build.decisions
            convolutions = sum(d.offloaded and d.is_convolution for d in build.decisions)
            contests = sum(decision.place == "contest" for decision in build.decisions)
            variants.append(Variant(arch, convolutions, contests, build.calls))
            writer.add(arch, build.executable)
            del build
        manifest = Manifest(
            generation=generation.name,
            tvm_version=tvm_version(),
            device=options.device,
            inputs=builder.inputs,
            outputs=builder.outputs,
            fp16=options.fp16,
            layout=options.layout,
            depthwise=options.depthwise,
            keep_fp32=tuple(options.keep_fp32),
            kernels="miopen" if generation is RELAY else options.kernels,
            metadata=builder.metadata,
            **vars(variants[0]),
            others=tuple(variants[1:]),
        )
        report("Writing the library")
        writer.finish(manifest)
    return Compiled(manifest, decisions)


def _targets(options: CompileOptions) -> dict[str | None, Target]:
    """Returns a target for each architecture, and fails now if any could not be linked."""
    import tvm

    on_relay = installed_generation() is RELAY
    names = options.architectures if options.device == "rocm" else ()
    if on_relay and len(names) > 1:
        raise ValueError(
            f"One library for several architectures ({', '.join(names)}) needs Relax, but this "
            "TVM has Relay. Compile once for each, or use TVM 0.25 or later."
        )
    choices = {"layout": options.layout, "depthwise": options.depthwise, "kernels": options.kernels}
    targets: dict[str | None, Target] = {name: target(name, **choices) for name in names}
    if not on_relay:
        if names and not stand_in.active():
            require_linker(max(map(code_object_version, names)))
        require_host_linker()
    return targets or {None: tvm.target.Target("llvm")}
