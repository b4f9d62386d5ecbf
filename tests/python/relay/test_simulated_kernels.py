"""What Relay's kernels expect of a GPU, and TVM's CPU generator does not have."""

import numpy as np
import tvm
from tvm import te, tir

import tvm_miopen_fix

LANES = 32


def run_on_one_wavefront(emit, values):
    """`emit(builder, lane, source, result)` writes the kernel. The result starts as zeros."""

    def kernel(inputs, outputs):
        builder, lane = tir.ir_builder.create(), te.thread_axis("threadIdx.x")
        builder.scope_attr(lane, "thread_extent", LANES)
        emit(builder, lane.var, builder.buffer_ptr(inputs[0]), builder.buffer_ptr(outputs[0]))
        return builder.get()

    source = te.placeholder((LANES,), "float32")
    result = te.extern((LANES,), [source], kernel, dtype="float32")
    built = tvm.build(
        te.create_schedule(result.op), [source, result], tvm_miopen_fix.target("gfx1102")
    )
    arrays = [tvm.nd.array(array, tvm.rocm()) for array in (values, np.zeros_like(values))]
    built(*arrays)
    return arrays[1].numpy()


def test_all_lanes_load_before_any_stores():
    def scan(builder, lane, source, result):
        cells = builder.allocate("float32", LANES, scope="shared")
        cells[lane] = source[lane]
        for distance in (1, 2, 4, 8, 16):
            with builder.if_scope(lane >= distance):
                cells[lane] += cells[lane - distance]
        result[lane] = cells[lane]

    values = np.arange(LANES, dtype="float32")
    np.testing.assert_array_equal(run_on_one_wavefront(scan, values), values.cumsum())


def test_atomic_additions_all_arrive():
    def add_up(builder, lane, source, result):
        cell = tir.call_intrin("handle", "tir.address_of", result[lane % 2])
        old = builder.allocate("float32", 1, scope="local")
        old[0] = tir.call_intrin("float32", "tir.atomic_add", cell, source[lane])

    sums = run_on_one_wavefront(add_up, np.arange(LANES, dtype="float32"))
    assert sums[:3].tolist() == [240, 256, 0]
