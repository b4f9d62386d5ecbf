"""The lanes of a wavefront see shared memory as if they advanced together."""

import numpy as np
import pytest
import tvm
from tvm.relax.backend.gpu_generic import gpu_2d_continuous_cumsum

import tvm_miopen_fix
from support import hip_calls as hip
from tvm_miopen_fix.sim import relax_codegen
from tvm_miopen_fix.sim.kernels import lockstep

# In each of three rounds every lane reads cell 0, and the even lanes then take twice the value of
# the cell two away. The blocks are not in the order in which they run.
DIVERGING_LOOP = """
@cells = private addrspace(3) global [32 x float] undef

define amdgpu_kernel void @diverge(ptr addrspace(1) %in, ptr addrspace(1) %out) #0 {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %source = getelementptr float, ptr addrspace(1) %in, i32 %lane
  %first = load float, ptr addrspace(1) %source
  %own = getelementptr float, ptr addrspace(3) @cells, i32 %lane
  store float %first, ptr addrspace(3) %own, align 4
  br label %head

exit:
  %last = load float, ptr addrspace(3) @cells, align 4
  %total = fadd float %sum, %last
  %target = getelementptr float, ptr addrspace(1) %out, i32 %lane
  store float %total, ptr addrspace(1) %target
  ret void

latch:
  %next = add i32 %round, 1
  %again = icmp ult i32 %next, 3
  br i1 %again, label %head, label %exit

head:
  %round = phi i32 [ 0, %entry ], [ %next, %latch ]
  %before = phi float [ 0.0, %entry ], [ %sum, %latch ]
  %seen = load float, ptr addrspace(3) @cells, align 4
  %sum = fadd float %before, %seen
  %odd = trunc i32 %lane to i1
  br i1 %odd, label %latch, label %even

even:
  %index = xor i32 %lane, 2
  %other = getelementptr float, ptr addrspace(3) @cells, i32 %index
  %value = load float, ptr addrspace(3) %other, align 4
  %doubled = fmul float %value, 2.0
  store float %doubled, ptr addrspace(3) %own, align 4
  br label %latch
}

attributes #0 = { "target-cpu"="gfx1102" }
"""


def test_lanes_that_skip_a_branch_wait_for_those_that_take_it():
    module = hip.create("hipModuleLoadData", relax_codegen._link_for_cpu(DIVERGING_LOOP, b""))
    data = hip.upload(np.arange(1, 33, dtype="float32"))
    hip.launch(hip.create("hipModuleGetFunction", module, b"diverge"), data, data, threads=32)
    assert hip.download(data, 32).tolist() == [1 + 6 + 4 + 24] * 32


@pytest.mark.parametrize("length", [12, 700])
def test_tvms_cumulative_sum_is_right(length):
    scan = gpu_2d_continuous_cumsum(in_dtype="float32").with_attr("global_symbol", "scan")
    built = tvm.compile(scan, target=tvm_miopen_fix.target("gfx1102"))
    values = np.random.default_rng(0).integers(0, 9, (2, length)).astype("float32")
    data, sums = (tvm.runtime.tensor(values, tvm.rocm()) for _ in range(2))
    built["scan"](data, sums)
    np.testing.assert_array_equal(sums.numpy(), values.cumsum(1))


def test_accesses_with_a_barrier_between_need_no_wait():
    lines = [
        "define void @tile(ptr addrspace(3) %cell) {",
        "  store float 1.0, ptr addrspace(3) %cell, align 4",
        "  call void @llvm.amdgcn.s.barrier()",
        "  %value = load float, ptr addrspace(3) %cell, align 4",
        "  ret void",
        "}\n",
    ]
    assert lockstep.mark("\n".join(lines)) == "\n".join(lines)
    del lines[2]
    assert lockstep.mark("\n".join(lines)).count("@hipsim_lockstep") == 1


def test_a_round_that_ends_with_a_barrier_needs_no_wait_after_it():
    barrier = "  call void @llvm.amdgcn.s.barrier()\n"
    loop = DIVERGING_LOOP.replace("latch:\n", f"latch:\n{barrier}")
    assert "hipsim_lockstep" not in lockstep.mark(loop).partition(barrier)[2].partition("head:")[0]
