"""Lets an NVIDIA GPU stand in for a Radeon: its `mma.sync` is one more matrix instruction.

The kernels use nothing else that only NVIDIA has.
"""

from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import tvm

from tvm_miopen_fix.relax.kernels.tiled import costs
from tvm_miopen_fix.rocm import families
from tvm_miopen_fix.rocm.matrix_instructions import MatrixInstruction
from tvm_miopen_fix.tvm_compat import tir

# NVIDIA's operand B is our `a`, since a lane's neighbouring sums lie along its lines.
MMA_SYNC = MatrixInstruction(
    "llvm.nvvm.mma.m16n8k16.row.col.f32.f32",
    "float16",
    lanes=32,
    shape=(8, 16),
    terms=4,
    parts=4,
    part=lambda lane: lane % 4,
    a_lines=lambda lane: [lane // 4],
    b_lines=lambda lane: [lane // 4, lane // 4 + 8],
    sums=lambda lane: [(lane % 4 * 2 + i % 2, lane // 4 + i // 2 * 8) for i in range(4)],
    rate=1024,
)
COMPUTE_UNITS, UNIT_SHARED_BYTES = 132, 227 * 1024
PRELUDE = """
__device__ __forceinline__ void mma_sync(unsigned* a, unsigned* upper, unsigned* lower, float* c) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(a[0]), "r"(a[1]));
}
__device__ __forceinline__ float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
"""


@contextmanager
def gpu_family():
    """Gives every family NVIDIA's instruction, and an H100's compute units."""
    rows = [replace(family, matrix_instructions=(MMA_SYNC,)) for family in families._FAMILIES]
    with (
        mock.patch.object(families, "_FAMILIES", rows),
        mock.patch.object(families, "_COMPUTE_UNITS", {}),
        mock.patch.object(families, "_USUAL_COMPUTE_UNITS", COMPUTE_UNITS),
        mock.patch.object(costs, "_UNIT_SHARED_BYTES", UNIT_SHARED_BYTES),
    ):
        yield


def for_cuda(mod):
    """Returns the module with calls that CUDA understands, and the target for it."""

    def address(load):
        first = tvm.tirx.BufferLoad(tir.buffer_of(load), [load.indices[0].base])
        return tvm.tirx.address_of(first)

    def translated(store):
        if not tir.is_call_of(store.value, ["call_llvm_pure_intrin"]):
            return store
        *halves, sums = list(store.value.args)[-4:]
        loads = [*(operand.args[0] for operand in halves), sums]
        return tvm.tirx.Evaluate(tvm.tirx.call_extern("void", "mma_sync", *map(address, loads)))

    mod = mod.clone()
    for name, function in mod.functions_items():
        mod[name] = function.with_body(
            tir.rewrite(function.body, (tvm.tirx.BufferStore,), translated)
        )
    return mod, tvm.target.Target({"kind": "cuda", "arch": "sm_80"}, host="llvm")
