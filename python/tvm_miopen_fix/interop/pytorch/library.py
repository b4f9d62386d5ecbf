"""From a PyTorch module to a library. Importing this does not import PyTorch."""

import inspect
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...compiler.building import Compiled, compile_onnx
from ...support.files import require_library_name, require_writable, temporary_folder
from .requirements import require_torch

if TYPE_CHECKING:
    import torch


def compile_torch(
    module: "torch.nn.Module",
    example_inputs: Any,
    library: str | os.PathLike[str],
    dynamic_shapes: Any = None,
    **options: Any,
) -> Compiled:
    """Compiles a PyTorch module, with the weights that it has now, to a library for an AMD GPU.

    Args:
        module: The module, in `eval()` mode. It is not changed.
        example_inputs: The arguments of `forward`: a tuple, a dict by name, or one tensor. The
            library's inputs have the names of those arguments.
        library: The file to write, ending in ".so". It is replaced whole or not at all.
        dynamic_shapes: The axes whose sizes each request chooses, as `torch.onnx.export` takes
            them: `[{0: "batch"}]`, or `{"x": {0: "batch"}}`. The library refuses sizes at which
            the module would take another branch than it does for the example.
        **options: Those of `compile_onnx`, such as `arch` and `fp16`.

    Returns:
        What `compile_onnx` returns. One output is named "output", several "output_0" and so on,
        and those in a dict by their keys.

    Raises:
        ValueError: An argument is wrong, or the module cannot be exported or compiled.
        SetupError: Something is missing from this machine, such as PyTorch.
    """
    require_library_name(Path(library))
    require_writable(Path(library))
    inspect.signature(compile_onnx).bind(module, library, **options)  # Before the slow export.
    require_torch()
    from .module_export import export_module

    with temporary_folder() as folder:
        model = folder / "model.onnx"
        export_module(module, example_inputs, dynamic_shapes).save(model, external_data=True)
        return compile_onnx(model, library, **options)
