"""Matrix products of any shape and type, on rocBLAS and in kernels."""

from ctypes import c_void_p

import numpy as np
import pytest
import tvm
from tvm import relay
from tvm.contrib.graph_executor import GraphModule
from tvm.runtime.vm import VirtualMachine

import tvm_miopen_fix  # noqa: F401 - installs the hooks
from support import hip_calls
from support.processes import run_python
from support.relay_models import PLAIN_TARGET
from tvm_miopen_fix import sim

# Rows, depth and columns. The last two are large enough for TVM's tiled kernels.
SIZES = [(100, 64, 1), (1, 64, 100), (48, 1, 3), (1, 1, 1), (3, 0, 2), (16, 16, 16), (70, 17, 33)]


def values(shape, dtype):
    """Small integers, whose sums are exact in every type."""
    return np.random.default_rng(shape).integers(0, 4, shape).astype(dtype)


def products(operator, shapes, dtype, **attributes):
    """Returns the module of all these products, each with a follower, and its inputs."""
    arrays = [values(shape, dtype) for pair in shapes for shape in pair]
    inputs = [relay.var(f"x{i}", shape=x.shape, dtype=dtype) for i, x in enumerate(arrays)]
    pairs = zip(inputs[::2], inputs[1::2], strict=True)
    results = [relay.nn.relu(operator(a, b, **attributes)) for a, b in pairs]
    return tvm.IRModule.from_expr(relay.Function(inputs, relay.Tuple(results))), arrays


def check(module, arrays, target, swap_a=False, swap_b=True):
    """Returns the number of calls of rocBLAS."""
    with tvm.transform.PassContext(opt_level=3):
        graph = GraphModule(relay.build(module, target=target)["default"](tvm.rocm()))
    before = sim.counters()["gemms"]
    graph.run(**{f"x{i}": x for i, x in enumerate(arrays)})
    for index, (a, b) in enumerate(zip(arrays[::2], arrays[1::2], strict=True)):
        left, right = (x.swapaxes(-1, -2) if swap else x for x, swap in ((a, swap_a), (b, swap_b)))
        expected = left.astype("float64") @ right.astype("float64")
        np.testing.assert_array_equal(graph.get_output(index).numpy(), expected)
    return sim.counters()["gemms"] - before


@pytest.mark.parametrize(
    ("target", "dtype", "out_dtype", "on_rocblas"),
    [
        (PLAIN_TARGET, "float16", "", True),
        ("rocm -libs=rocblas", "float16", "", True),
        (PLAIN_TARGET, "int32", "", False),
        (PLAIN_TARGET, "int8", "int32", False),
        ("rocm -libs=miopen", "float16", "", False),
        ("rocm", "float32", "", False),
    ],
)
def test_dense(target, dtype, out_dtype, on_rocblas):
    shapes = [((m, k), (n, k)) for m, k, n in SIZES]
    module, arrays = products(relay.nn.dense, shapes, dtype, out_dtype=out_dtype)
    assert check(module, arrays, target) == len(SIZES) * on_rocblas


@pytest.mark.parametrize("target", [PLAIN_TARGET, "rocm"])
@pytest.mark.parametrize(("swap_a", "swap_b"), [(False, True), (True, False)])
def test_batches_and_transpositions(target, swap_a, swap_b):
    swaps = {"transpose_a": swap_a, "transpose_b": swap_b}
    matrices = [((k, m) if swap_a else (m, k), (n, k) if swap_b else (k, n)) for m, k, n in SIZES]
    batches = [(2, 2), (1, 3), (3, 1)] * 3
    shapes = [((p, *a), (q, *b)) for (a, b), (p, q) in zip(matrices, batches, strict=False)]
    for operator, cases in ((relay.nn.batch_matmul, shapes), (relay.nn.matmul, matrices[:3])):
        calls = check(*products(operator, cases, "float32", **swaps), target, swap_a, swap_b)
        assert calls == len(cases) * ("rocblas" in target)


@pytest.mark.parametrize("target", [PLAIN_TARGET, "rocm"])
def test_sizes_that_are_known_only_at_run_time(target):
    x = relay.var("x", shape=(relay.Any(), relay.Any(), 3))
    module = tvm.IRModule.from_expr(relay.nn.relu(relay.nn.batch_matmul(x, x)))
    machine = VirtualMachine(relay.vm.compile(module, target), tvm.rocm())
    for shape in ((1, 1, 3), (2, 5, 3)):
        a = values(shape, "float32")
        np.testing.assert_array_equal(machine.run(a).numpy(), a @ a.swapaxes(1, 2))


@pytest.mark.parametrize(
    ("name", "batch"),
    [
        ("tvm_miopen_fix.matmul", ()),
        ("tvm.contrib.rocblas.matmul", ()),
        ("tvm.contrib.rocblas.batch_matmul", (2,)),
    ],
)
def test_a_product_runs_on_the_current_stream(name, batch):
    gpu, a, b = tvm.rocm(), values((*batch, 2, 3), "float32"), values((*batch, 4, 3), "float32")
    tensors = [tvm.nd.array(x, gpu) for x in (a, b, np.zeros((*batch, 2, 4), "float32"))]
    stream = hip_calls.create("hipStreamCreateWithFlags", hip_calls.NON_BLOCKING)
    y = np.empty((*batch, 2, 4), "float32")
    gpu.set_raw_stream(stream)
    try:
        tvm.get_global_func(name)(*tensors, False, True)
        ends = c_void_p(y.ctypes.data), c_void_p(tensors[2].handle.contents.data)
        size = hip_calls.c_size_t(y.nbytes)
        hip_calls.call("hipMemcpyWithStream", *ends, size, hip_calls.TO_HOST, stream)
    finally:
        gpu.set_raw_stream(None)
    np.testing.assert_array_equal(y, a @ b.swapaxes(-1, -2))


def test_a_gpu_that_rocblas_has_no_kernels_for_is_an_error(tmp_path):
    (tmp_path / "TensileLibrary_lazy_gfx1030.dat").touch()
    source = """
        import tvm, tvm_miopen_fix
        a, y = (tvm.nd.empty((2, 2), "float32", tvm.rocm()) for _ in range(2))
        tvm.get_global_func("tvm.contrib.rocblas.matmul")(a, a, y, False, False)
    """
    result = run_python(source, env={"ROCBLAS_TENSILE_LIBPATH": tmp_path}, check=False)
    assert result.returncode == 1 and "no kernels for rocm:0" in result.stderr
