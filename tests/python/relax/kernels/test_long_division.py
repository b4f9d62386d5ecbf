"""The 64-bit division of the kernels for huge tensors is exact."""

import itertools

import numpy as np
import tvm
from tvm import te

import tvm_miopen_fix
from tvm_miopen_fix.offload.device_math.quick import long_division


def test_quotients_are_exact():
    edges = sorted({2**bit + step for bit in (1, 7, 31, 32, 33, 47, 62, 63) for step in (-1, 0, 1)})
    random = np.random.default_rng(0)
    shifts = random.integers(0, 64, (2, 1024), "uint64")
    drawn = random.integers(0, 2**64, shifts.shape, "uint64") >> shifts
    paired = np.array(list(itertools.product([0, *edges, 2**64 - 1], edges)), "uint64").T
    wholes, divisors = np.hstack([paired, drawn])[:, :1280]
    divisors = np.maximum(divisors, 1)

    a, b = (te.placeholder((5, 256), "uint64") for _ in "ab")
    c = te.compute(a.shape, lambda i, j: long_division(a[i, j], b[i, j]), name="c")
    schedule = tvm.s_tir.Schedule(te.create_prim_func([a, b, c]))
    for loop, axis in zip(schedule.get_loops("c"), ("blockIdx.x", "threadIdx.x"), strict=True):
        schedule.bind(loop, axis)
    tensors = [
        tvm.runtime.tensor(x.reshape(5, 256), tvm.rocm()) for x in (wholes, divisors, wholes)
    ]
    tvm.compile(schedule.mod, tvm_miopen_fix.target())["main"](*tensors)
    np.testing.assert_array_equal(tensors[2].numpy().ravel(), wholes // divisors)
