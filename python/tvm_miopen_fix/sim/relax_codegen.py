"""TVM 0.25+ under the simulator: its AMDGPU generator runs, and the CPU gets the IR it wrote."""

import tempfile
from pathlib import Path

from ..offload import barriers
from ..offload.device_math.lowering import CalledFunctions
from ..relax.amdgpu import machine_code
from ..rocm.stand_in import Generator
from ..tvm_compat.llvm_ir import compiled
from ..tvm_compat.types import IRModule, Target
from .kernels import amdgpu_ir, tvm_object


def build(tvm_generator: Generator, module: IRModule, target: Target) -> object:
    """The GPU's code is dropped, so this needs neither a linker nor ROCm's device library."""

    def files() -> list[str]:
        return [*CalledFunctions(module).write(Path(scratch)), str(barriers.DEFINITIONS)]

    with tempfile.TemporaryDirectory() as scratch:
        return machine_code.generate(tvm_generator, module, target, files, _link_for_cpu)


def _link_for_cpu(ir: str, _object_for_gpu: bytes) -> bytes:
    host_ir, kernels = amdgpu_ir.translate(ir)
    return tvm_object.link(compiled(host_ir), kernels, amdgpu_ir.architecture(ir))
