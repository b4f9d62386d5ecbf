"""Barriers have fences, an index out of range is an error, and names do not collide."""

import numpy as np
import pytest
import tvm
from tvm import relay
from tvm.contrib.graph_executor import GraphModule

import tvm_miopen_fix
from support import hip_calls
from support.processes import run_python
from support.relay_models import PLAIN_TARGET, build, evaluate, random
from tvm_miopen_fix.offload import barriers

TABLE = random(5, 4)
FAR = 1 << 40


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


def lookup(table, ids):
    return relay.take(relay.reshape(table, (5, 4)), ids, axis=0, mode="fast")


@pytest.mark.parametrize("executor", ["graph", "vm"])
def test_a_lookup_outside_its_table_is_an_error_even_when_fused(executor):
    table = TABLE.reshape(2, 10)
    with pytest.raises(IndexError, match=f"index {FAR} is out of range in take, along axis 0"):
        evaluate(lookup, executor, table=table, ids=np.array([4, FAR]))
    actual = evaluate(lookup, executor, table=table, ids=np.array([4, 0]))
    np.testing.assert_array_equal(actual, TABLE[[4, 0]])


def test_every_kind_of_wait_raises_the_error_once_and_so_does_the_next_run():
    ids = relay.var("ids", shape=(1,), dtype="int64")
    gpu = tvm.rocm()
    graph = GraphModule(build(lookup(relay.const(TABLE), ids))["default"](gpu))
    output, copy = graph.get_output(0), graph.get_output(0).copyto
    raise_fault = tvm.get_global_func("tvm_miopen_fix.raise_fault")

    def run_again():
        hip_calls.call("hipDeviceSynchronize")  # As a program in C++ would wait.
        graph.run()

    graph.run(ids=np.array([4]))
    gpu.sync()  # From now on, the runtime trusts this stream's waits.
    for wait in (
        gpu.sync,
        output.numpy,
        lambda: copy(tvm.cpu()),
        lambda: graph.get_output(0, tvm.nd.empty(output.shape)),
        lambda: raise_fault(0),
        run_again,
    ):
        graph.run(ids=np.array([5]))
        with pytest.raises(IndexError, match="index 5 "):
            wait()
        graph.run(ids=np.array([4]))
        np.testing.assert_array_equal(output.numpy(), TABLE[[4]])


def test_a_program_that_never_looks_gets_the_error_from_the_run_itself():
    """Its waits are HIP's own, as those of TVM's C++ runtime are."""
    source = """
        import numpy as np, pytest, tvm, tvm_miopen_fix
        from tvm import relay
        from tvm.contrib.graph_executor import GraphModule
        from support.relay_models import build
        from tvm_miopen_fix import sim

        ids = relay.var("ids", shape=(1,), dtype="int64")
        library = build(relay.take(relay.const(np.ones(5, "float32")), ids, axis=0, mode="fast"))
        graph = GraphModule(library["default"](tvm.rocm()))
        for _ in range(2):
            graph.run(ids=np.array([4]))
            with pytest.raises(Exception, match="index 5 is out of range in take"):
                graph.run(ids=np.array([5]))
        graph.set_input("ids", np.array([4]))
        tvm.get_global_func("tvm_miopen_fix.raise_fault")(0)
        waits = sim.counters()["synchronisations"]
        graph.run()
        assert sim.counters()["synchronisations"] == waits
    """
    run_python(source)


def test_the_callers_pass_context_still_holds():
    seen = []

    @tvm.tir.transform.prim_func_pass(opt_level=0)
    def note(function, *_):
        seen.append(tvm.transform.PassContext.current().opt_level)
        return function

    body = lookup(relay.var("table", shape=(20,)), relay.var("ids", shape=(1,), dtype="int64"))
    with tvm.transform.PassContext(opt_level=1, config={"tir.add_lower_pass": [(1, note)]}):
        relay.build(tvm.IRModule.from_expr(body), PLAIN_TARGET)
    assert set(seen) == {1}


def test_gathers_check_each_axis():
    with pytest.raises(IndexError, match="index 4 is out of range in gather_nd, along axis 1"):
        evaluate(relay.gather_nd, table=TABLE, ids=np.array([[1, 0], [3, 4]]))


@pytest.mark.parametrize("reduction", ["update", "add"])
def test_a_scatter_outside_its_tensor_is_an_error(reduction):
    with pytest.raises(IndexError, match=f"index {1 << 28} is out of range in scatter_elements"):
        evaluate(
            lambda *x: relay.scatter_elements(*x, axis=0, reduction=reduction),
            table=np.zeros(5, "float32"),
            ids=np.array([1 << 28, -1]),
            updates=np.ones(2, "float32"),
        )


@pytest.mark.parametrize("executor", ["graph", "vm"])
@pytest.mark.parametrize(
    ("name", "body", "bad"),
    [
        ("gather", lambda x, i: relay.gather(relay.reshape(x, [-1]), 0, i), [20]),
        ("adv_index", lambda x, i: relay.adv_index([x, i]), [5]),
        ("reverse_sequence", lambda x, i: relay.reverse_sequence(x, i, 0, 1), [1, 1, 6, 1]),
        ("scatter_nd", lambda x, i: relay.scatter_nd(x, i, relay.const(TABLE[:1])), [[5]]),
        (
            "roi_align",
            lambda x, i: relay.vision.roi_align(
                relay.reshape(x, (1, 1, 5, 4)), i.astype("float32"), (2, 2), 1.0
            ),
            [[1, 0, 0, 3, 3]],
        ),
    ],
)
def test_an_index_out_of_range_is_an_error_with_either_executor(executor, name, body, bad):
    with pytest.raises(IndexError, match=f"out of range in .*{name}"):
        evaluate(body, executor, table=TABLE, ids=np.array(bad))


def test_a_constant_index_out_of_range_is_not_folded_away():
    def body(x):
        return x + relay.take(relay.const(TABLE), relay.const([5]), axis=0, mode="fast")

    with pytest.raises(IndexError, match="index 5 is out of range in take"):
        evaluate(body, x=TABLE)


@pytest.mark.parametrize("opt_level", [0, 3])
def test_scatters_check_each_axis_and_wrap_negative_indices(opt_level):
    zeros, one = np.zeros((5, 4), "float32"), np.ones(1, "float32")
    with tvm.transform.PassContext(opt_level):
        actual = evaluate(relay.scatter_nd, table=zeros, ids=np.array([[-1], [-2]]), updates=one)
        assert np.argwhere(actual).tolist() == [[4, 2]]
        with pytest.raises(IndexError, match="index 4 is out of range in scatter_nd"):
            evaluate(relay.scatter_nd, table=zeros, ids=np.array([[0], [4]]), updates=one)


def test_a_scatter_checks_an_axis_of_any_size():
    x, ids = relay.var("x", shape=(2, relay.Any())), relay.var("ids", shape=(1, 1), dtype="int64")
    body = relay.scatter_elements(x, ids, relay.const([[7.0]]), axis=1)
    module = tvm.IRModule.from_expr(relay.Function([x, ids], body))
    scatter = relay.create_executor("vm", module, tvm.rocm(), PLAIN_TARGET).evaluate()
    zeros = np.zeros((2, 3), "float32")
    assert scatter(zeros, np.array([[-1]])).numpy().tolist() == [[0, 0, 7], [0, 0, 0]]
    with pytest.raises(IndexError, match="index 3 is out of range in scatter_elements"):
        scatter(zeros, np.array([[3]])).numpy()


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
