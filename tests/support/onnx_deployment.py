"""Takes an ONNX model the whole way: compile here, run with the command in a new process."""

from typing import NamedTuple

import numpy as np

from tvm_miopen_fix.compiler.building import build_library
from tvm_miopen_fix.library.options import CompileOptions

from .processes import TVM_MIOPEN, run


class Deployed(NamedTuple):
    decisions: list
    outputs: dict
    log: str  # MIOpen's own, of every call.


def compile_and_run(model, inputs, folder, **options):
    decisions = build_library(model, folder / "model.so", CompileOptions(**options)).decisions
    np.savez(folder / "in.npz", **inputs)
    child = run(
        [TVM_MIOPEN, "run", "model.so", "--inputs", "in.npz", "--outputs", "out.npz"],
        cwd=folder,
        env={"MIOPEN_ENABLE_LOGGING": "1"},
    )
    (folder / "model.so").unlink()  # Pytest keeps its folders, and VGG is half a gigabyte.
    with np.load(folder / "out.npz") as outputs:
        return Deployed(decisions, dict(outputs), child.stderr)
