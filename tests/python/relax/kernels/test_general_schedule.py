"""Every kernel runs on the GPU, or compiling stops. The simulator's memory crashes the host."""

import numpy as np
import pytest
import tvm
from tvm import relax, te
from tvm.script import tirx as T

import tvm_miopen_fix
from support.kernel_cases import CASES, check
from support.relax_models import assert_close, module, on_cpu, on_gpu, random
from tvm_miopen_fix.tvm_compat.ir import TensorInfo


@T.prim_func(private=True, s_tir=True)
def running_maximum(x: T.Buffer((300, 6), "float32"), y: T.Buffer((300, 6), "float32")):
    for row in T.parallel(300):
        y[row, 0] = x[row, 0]
        for column in range(1, 6):
            y[row, column] = T.max(y[row, column - 1], x[row, column])


@T.prim_func(private=True, s_tir=True)
def first_positives(x: T.Buffer((300, 6), "float32"), y: T.Buffer((300, 6), "float32")):
    found = T.alloc_buffer((1,), "int32", scope="local")
    found[0] = 0
    for row, column in T.grid(300, 6):
        y[row, column] = T.float32(0)
    for row in range(300):
        if x[row, 0] > 0:
            y[found[0], 0] = x[row, 0]
            found[0] = found[0] + 1


@T.prim_func(private=True, s_tir=True)
def reused_buffer(x: T.Buffer((300, 6), "float32"), y: T.Buffer((300, 6), "float32")):
    scratch = T.sblock_alloc_buffer((300, 6))
    for i, j in T.grid(300, 6):
        with T.sblock("copy"):
            row, column = T.axis.remap("SS", [i, j])
            scratch[row, column] = x[299 - row, column]
    for i, j in T.grid(150, 6):
        with T.sblock("update"):
            row, column = T.axis.remap("SS", [i, j])
            scratch[2 * row, column] = scratch[2 * row, column] + T.float32(1)
    for i, j, k in T.grid(300, 6, 3):
        with T.sblock("sum_from_a_start"):
            row, column, term = T.axis.remap("SSR", [i, j, k])
            with T.init():
                y[row, column] = x[row, column]
            y[row, column] = y[row, column] + scratch[row, term]


@T.prim_func(private=True, s_tir=True)
def launch_sized_by_data(x: T.Buffer((300, 6), "float32"), y: T.Buffer((300, 6), "float32")):
    for _ in range(T.Cast("int32", x[0, 0])):
        for column in T.thread_binding(6, "threadIdx.x"):
            y[0, column] = x[0, column]


def calling(kernel):
    def body(x):
        name = relax.BlockBuilder.current().add_func(kernel, "custom")
        return relax.call_tir(name, [x], TensorInfo((300, 6), "float32").as_type())

    return module(body, (300, 6))


@pytest.mark.parametrize("kernel", [running_maximum, first_positives, reused_buffer])
def test_handwritten_loops_run_on_the_gpu(kernel):
    x = random(300, 6)
    assert_close(on_gpu(calling(kernel))(x), on_cpu(calling(kernel))(x))


def slow_kernels(mod):
    with tvm_miopen_fix.offload_report() as decisions:
        tvm.compile(mod, tvm_miopen_fix.target())
    return [(d.description, d.place, d.reason) for d in decisions if d.slow_schedule]


def test_the_report_names_a_kernel_with_a_slow_schedule():
    ((name, place, _),) = slow_kernels(calling(running_maximum))
    assert (name, place) == ("custom", "general schedule")
    assert slow_kernels(calling(first_positives)) == [
        ("custom", "one thread", "it has no loop whose steps are independent")
    ]


def long_chain(x):
    for step in range(120):
        x = relax.op.tanh(x + relax.const(step / 100))
    return x


def test_a_long_chain_of_operators_keeps_our_schedules():
    mod, x = module(long_chain, (4, 8)), random(4, 8)
    assert slow_kernels(mod) == []
    assert_close(on_gpu(mod)(x), on_cpu(mod)(x))


@pytest.mark.parametrize(("parts", "is_slow"), [(90, False), (110, True)])
def test_only_a_formula_past_the_stated_depth_gets_the_general_schedule(parts, is_slow):
    mod, x = module(lambda x: relax.op.concat([x] * parts, 1), (2, 3)), random(2, 3)
    reasons = [reason for _, _, reason in slow_kernels(mod)]
    assert reasons == ["its formula nests more than 100 operations"] * is_slow
    assert_close(on_gpu(mod)(x), np.tile(x, parts))


@pytest.mark.parametrize("libs", [[], ["miopen"]])
def test_a_pool_with_uneven_windows_runs_whatever_the_libs(libs):
    pool = CASES["adaptive_pool"]
    check(pool, tvm.compile(pool.module(), tvm.target.Target({"kind": "rocm", "libs": libs})))


def test_a_stage_beside_a_scheduled_one_gets_a_kernel():
    rows = relax.const(np.array([[2], [0]]), "int64")
    mod = module(lambda x, updates: relax.op.scatter_nd(x, rows, updates), (4, 5), (2, 5))
    expected = random(4, 5)
    expected[[2, 0]] = random(2, 5)
    assert_close(on_gpu(mod)(random(4, 5), random(2, 5)), expected)


def test_host_code_that_needs_device_memory_stops_the_build():
    with pytest.raises(ValueError, match=r"custom cannot run on the GPU.*elements of `x`"):
        tvm.compile(calling(launch_sized_by_data), tvm_miopen_fix.target())


def test_a_library_for_the_cpu_stops_the_build():
    def sort(x):
        def call(inputs, outputs):
            return tvm.tirx.call_packed("tvm.contrib.sort.sort", inputs[0], outputs[0], 0, True)

        return te.extern(x.shape, [x], call, dtype="float32")

    mod = module(lambda x: relax.BlockBuilder.current().call_te(sort, x), (8,))
    with pytest.raises(ValueError, match=r"tvm\.contrib\.sort\.sort, which runs on the CPU"):
        tvm.compile(mod, tvm_miopen_fix.target())
