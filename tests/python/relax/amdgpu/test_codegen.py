"""Kernels fit their GPU: its wavefront, its thread limit and its mathematics."""

import numpy as np
import pytest
import tvm
from tvm import relax, te
from tvm.s_tir import dlight

import tvm_miopen_fix
from support.processes import last_json, run_python
from support.relax_models import (
    assert_close,
    kernel_source,
    load,
    module,
    nn,
    on_cpu,
    on_gpu,
    random,
)
from tvm_miopen_fix.relax.amdgpu import codegen

ROWS = 4 * random(3, 200)
SOFTMAX = module(nn.softmax, ROWS.shape)


def rocm(**attributes):
    return tvm.target.Target({"kind": "rocm", "mcpu": "gfx1102", **attributes})


def softmax_scheduled_by_tvm():
    with rocm():
        rules = dlight.ApplyDefaultSchedule(dlight.gpu.GeneralReduction())
        return rules(relax.transform.LegalizeOps()(SOFTMAX))


def doubling(threads):
    """A scheduled function with one block of `threads` threads."""
    x = te.placeholder((threads,), "float32")
    y = te.compute(x.shape, lambda i: 2 * x[i], name="y")
    schedule = tvm.s_tir.Schedule(te.create_prim_func([x, y]))
    schedule.bind(*schedule.get_loops("y"), "threadIdx.x")
    return schedule.mod["main"]


def double(executable, threads):
    x = tvm.runtime.tensor(random(threads), tvm.rocm())
    y = tvm.runtime.empty(x.shape, "float32", tvm.rocm())
    executable["main"](x, y)
    return y.numpy()


def test_tvms_default_of_64_lanes_makes_softmax_wrong_on_rdna(monkeypatch):
    assert (rocm().attrs["thread_warp_size"], tvm.rocm().warp_size) == (64, 32)
    monkeypatch.setattr(codegen, "wavefront_size", lambda target: 64)  # Takes TVM at its word.
    assert not np.allclose(
        on_gpu(softmax_scheduled_by_tvm(), rocm())(ROWS).sum(axis=1), 1, atol=0.05
    )


def test_the_same_target_is_corrected():
    assert_close(on_gpu(softmax_scheduled_by_tvm(), rocm())(ROWS), on_cpu(SOFTMAX)(ROWS), 1e-6)


def test_reductions_are_right_on_cdna_whatever_the_target_says():
    result = run_python(
        """
        import json, tvm
        from support.relax_models import module, nn, on_gpu, random
        targets = [{"kind": "rocm", "thread_warp_size": lanes} for lanes in (32, 64)]
        runs = [on_gpu(module(nn.softmax, (3, 200)), tvm.target.Target(t)) for t in targets]
        print(json.dumps([run(4 * random(3, 200)).tolist() for run in runs]))
        """,
        sim_options=["--arch", "gfx90a"],
    )
    assert_close(
        np.array(last_json(result), "float32"), np.stack([on_cpu(SOFTMAX)(ROWS)] * 2), 1e-6
    )


def test_mismatch_that_cannot_be_corrected_is_refused():
    with pytest.raises(ValueError, match=r"gfx1102 has 32 lanes.*Set thread_warp_size to 32"):
        tvm.compile(doubling(64).with_attr("target", rocm()), tvm_miopen_fix.target())


def test_kernels_are_marked_with_the_targets_thread_limit():
    executable = tvm.compile(doubling(512), rocm(max_num_threads=512))
    assert '"amdgpu-flat-work-group-size"="1,512"' in kernel_source(executable, "llvm")
    assert_close(double(executable, 512), 2 * random(512))


def test_kernel_above_the_targets_thread_limit_names_the_attribute():
    with pytest.raises(RuntimeError, match=r"512 threads in a block.*max_num_threads"):
        double(tvm.compile(doubling(512), tvm_miopen_fix.target()), 512)


def test_thread_limit_above_the_hardwares_is_refused():
    with pytest.raises(ValueError, match=r"2048 threads.*1024 at most"):
        tvm.compile(doubling(64), rocm(max_num_threads=2048))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_inverse_functions_come_from_the_device_library(dtype):
    mod = module(lambda x: relax.op.atan(x ** relax.const(3, dtype)), (8,), dtype=dtype)
    executable = tvm.compile(mod, tvm_miopen_fix.target())
    assert "@__ocml_atan_f" in kernel_source(executable, "llvm")
    x = random(8, dtype=dtype)
    assert_close(load(executable, tvm.rocm())(x), np.arctan(x**3), 1e-3)


def test_float64_softmax_runs_in_our_own_kernel():
    mod = module(nn.softmax, ROWS.shape, dtype="float64")
    with tvm_miopen_fix.offload_report() as decisions:
        run = on_gpu(mod)
    assert [decision.place for decision in decisions] == ["own kernel"]
    assert_close(run(ROWS.astype("float64")), on_cpu(mod)(ROWS.astype("float64")), 1e-12)
