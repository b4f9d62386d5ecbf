"""Barriers have fences, indices stay inside their tensors, and names do not collide."""

import numpy as np
import pytest
import tvm
from tvm import relay
from tvm.contrib.graph_executor import GraphModule

import tvm_miopen_fix
from support.processes import run_python
from support.relay_models import PLAIN_TARGET, build, random
from tvm_miopen_fix.offload import barriers

TABLE = random(5, 4)
FAR = 1 << 40


def evaluate(body, executor="graph", **arrays):
    variables = [relay.var(name, shape=a.shape, dtype=a.dtype.name) for name, a in arrays.items()]
    mod = tvm.IRModule.from_expr(relay.Function(variables, body(*variables)))
    function = relay.create_executor(executor, mod, tvm.rocm(), PLAIN_TARGET).evaluate()
    return function(*arrays.values()).numpy()


@pytest.mark.parametrize("arch", ["gfx942", "gfx1100"])
def test_the_generator_gets_only_fenced_barriers_and_their_definitions(arch):
    from tvm_miopen_fix.relay import codegen

    seen = {}
    installed = tvm.get_global_func("target.build.rocm")
    stock_files = tvm.get_global_func("tvm_callback_rocm_bitcode_path")

    def generate(kernels, target):
        seen["code"] = kernels.script()
        seen["files"] = list(tvm.get_global_func("tvm_callback_rocm_bitcode_path")())
        return installed(kernels, target)

    tvm.register_func("tvm_callback_rocm_bitcode_path", lambda: ["users.ll"], override=True)
    tvm.register_func("target.build.rocm", lambda *a: codegen._generate(generate, *a), True)
    try:
        build(relay.sum(relay.var("x", shape=(4096,))), f"rocm -mcpu={arch}")
    finally:
        tvm.register_func("target.build.rocm", installed, override=True)
        tvm.register_func("tvm_callback_rocm_bitcode_path", stock_files, override=True)
    assert "tvm_storage_sync" not in seen["code"]
    assert barriers.BLOCK_BARRIER in seen["code"]
    assert barriers.WAVEFRONT_BARRIER in seen["code"]
    assert seen["files"] == ["users.ll", str(barriers.DEFINITIONS)]


@pytest.mark.parametrize("executor", ["graph", "vm"])
def test_a_lookup_outside_its_table_gives_nan_even_when_fused(executor):
    def lookup(table, ids):
        return relay.take(relay.reshape(table, (5, 4)), ids, axis=0, mode="fast")

    ids = np.array([4, 5, -1, FAR, 0])
    expected = np.full((5, 4), np.nan, "float32")
    expected[[0, 4]] = TABLE[[4, 0]]
    actual = evaluate(lookup, executor, table=TABLE.reshape(2, 10), ids=ids)
    np.testing.assert_array_equal(actual, expected)


def test_gathers_check_each_axis():
    actual = evaluate(relay.gather_nd, table=TABLE, ids=np.array([[1, 0, FAR], [3, 4, 0]]))
    np.testing.assert_array_equal(actual, [TABLE[1, 3], np.nan, np.nan])


@pytest.mark.parametrize("reduction", ["update", "add"])
def test_scatters_drop_what_is_outside(reduction):
    actual = evaluate(
        lambda *x: relay.scatter_elements(*x, axis=0, reduction=reduction),
        table=np.zeros(5, "float32"),
        ids=np.array([1 << 28, -1, 5, -(1 << 28)]),
        updates=np.ones(4, "float32"),
    )
    np.testing.assert_array_equal(actual, [0, 0, 0, 0, 1])


def test_scatters_check_each_axis_and_wrap_negative_indices():
    ids, zeros = np.array([[0, -1, 1], [4, -2, -5]]), np.zeros((5, 4), "float32")
    actual = evaluate(relay.scatter_nd, table=zeros, ids=ids, updates=np.ones(3, "float32"))
    assert np.argwhere(actual).tolist() == [[4, 2]]


def test_sorting_is_untouched():
    x = random(2, 300)
    np.testing.assert_array_equal(evaluate(relay.sort, x=x), np.sort(x))


def test_an_input_may_be_named_like_a_weight():
    x, y = (relay.var(name, shape=TABLE.shape) for name in ("p0", "p0_"))
    graph = GraphModule(build((x - relay.const(2 * TABLE)) * y)["default"](tvm.rocm()))
    graph.run(p0=TABLE, p0_=3 * TABLE)
    np.testing.assert_allclose(graph.get_output(0).numpy(), -3 * TABLE**2, rtol=1e-6)


def test_target_refuses_a_tvm_that_the_hooks_do_not_fit():
    source = """
        import pytest, tvm
        tvm.__version__ = "0.13.0"
        with pytest.warns(match="not active"):
            import tvm_miopen_fix
        with pytest.raises(tvm_miopen_fix.errors.SetupError, match="this is TVM 0.13.0"):
            tvm_miopen_fix.target("gfx1100")
    """
    run_python(source)
    assert tvm_miopen_fix.target("gfx1100").mcpu == "gfx1100"
