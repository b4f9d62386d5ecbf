"""An index out of range is an error, and reads and writes nothing outside its tensor."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tvm
from tvm import relax, te

from support.relax_models import load, random
from tvm_miopen_fix.tvm_compat.ir import TensorInfo

op = relax.op
TABLE = random(5, 4)
FAR = 1 << 40


def built(body, *arrays, libs=("miopen",)):
    """An executable for arrays that have the shapes and types of these."""
    parameters = [relax.Var("x", TensorInfo(a.shape, a.dtype.name).as_type()) for a in arrays]
    builder = relax.BlockBuilder()
    with builder.function("main", parameters):
        with builder.dataflow():
            output = builder.emit_output(body(*parameters))
        builder.emit_func_output(output)
    target = tvm.target.Target({"kind": "rocm", "libs": list(libs)})
    return tvm.compile(builder.get(), target)


def compiled(body, *arrays, **options):
    return load(built(body, *arrays, **options), tvm.rocm())


def front_end_lookup(table, ids):
    def lookup(table, ids):
        return te.compute((ids.shape[0], 4), lambda i, j: table[ids[i], j])

    return relax.BlockBuilder.current().emit_te(lookup, table, ids)


@pytest.mark.parametrize("dtype", ["float16", "int32"])
def test_a_front_ends_kernel_is_checked(dtype):
    table, ids = random(5, 4, dtype=dtype), np.array([4, 0])
    run = compiled(front_end_lookup, table, ids)
    for outside in (5, -1, FAR, (1 << 32) + 1):
        with pytest.raises(IndexError, match=f"{outside} is out of range in lookup, along axis 0"):
            run(table, np.array([0, outside]))
    np.testing.assert_array_equal(run(table, ids), table[ids])


@pytest.mark.parametrize("choose", [te.if_then_else, tvm.tirx.Select])
def test_a_load_that_is_not_chosen_is_no_error(choose):
    def lookup(table, ids):
        return te.compute((2, 4), lambda i, j: choose(ids[i] >= 0, table[ids[i], j], 0.0))

    ids = np.array([-100, 3])
    run = compiled(lambda *x: relax.BlockBuilder.current().emit_te(lookup, *x), TABLE, ids)
    np.testing.assert_array_equal(run(TABLE, ids), [np.zeros(4), TABLE[3]])
    with pytest.raises(IndexError, match="index 5 "):
        run(TABLE, np.array([-100, 5]))


def test_a_loss_checks_the_labels_that_it_does_not_ignore():
    def loss(scores, labels):
        return op.nn.nll_loss(scores, labels, reduction="sum", ignore_index=-100)

    labels = np.array([0, -100, 3, -100, -100])
    run = compiled(loss, TABLE, labels)
    np.testing.assert_allclose(run(TABLE, labels), -TABLE[0, 0] - TABLE[2, 3], rtol=1e-6)
    with pytest.raises(IndexError, match="index 4 is out of range in nll_loss"):
        run(TABLE, np.array([0, -100, 4, 0, 0]))


def test_a_target_with_neither_library_is_checked_too():
    ids, updates = np.array([[FAR, -4, 0, 0]]), np.ones((1, 4), "float32")
    run = compiled(lambda *x: op.scatter_elements(*x, axis=0), TABLE, ids, updates, libs=[])
    with pytest.raises(IndexError, match=f"{FAR} is out of range in scatter_elements"):
        run(TABLE, ids, updates)


def test_the_runtime_is_told_after_a_check_since_tvms_own_would_never_look():
    name, calls = "tvm_miopen_fix.after_checks", []
    installed = tvm.get_global_func(name)
    tvm.register_global_func(name, lambda: calls.append(name), override=True)
    try:
        ids = np.array([4, 0])
        np.testing.assert_array_equal(
            compiled(front_end_lookup, TABLE, ids)(TABLE, ids), TABLE[ids]
        )
    finally:
        tvm.register_global_func(name, installed, override=True)
    assert calls == [name]


def test_take_with_no_axis():
    table, ids = TABLE.ravel(), np.array([19, -20])
    run = compiled(op.take, table, ids)
    np.testing.assert_array_equal(run(table, ids), table[ids])
    with pytest.raises(IndexError, match="index 20 "):
        run(table, ids + 1)


def scattered(table, ids):
    result = table.copy()
    result[tuple(ids.T)] = 0
    return result


def wrapped_by_an_importer(table, ids):
    zero, size = relax.const(0, "int64"), relax.const(4, "int64")
    return op.take(table, op.where(ids < zero, ids + size, ids), 1)


# The operator, NumPy's version of it, and valid indices whose last is for an axis of size 4.
OPERATORS = {
    "take": (lambda t, i: op.take(t, i, 1), lambda t, i: t[:, i], [[0, -4], [3, -1]]),
    "wrapped": (wrapped_by_an_importer, lambda t, i: t[:, i], [0, -4, -1]),
    "gather_elements": (
        lambda t, i: op.gather_elements(t, i, 1),
        lambda t, i: np.take_along_axis(t, i, 1),
        [[0], [1], [-2], [3], [-4]],
    ),
    "gather_nd": (op.gather_nd, lambda t, i: t[tuple(i.T)], [[4, 0], [-5, -1]]),
    "index_tensor": (lambda t, i: op.index_tensor(t, [i, i]), lambda t, i: t[i, i], [1, -1]),
    "scatter_nd": (
        lambda t, i: op.scatter_nd(t, i, op.zeros((2,), "float32")),
        scattered,
        [[-1, 0], [1, -1]],
    ),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_negative_indices_wrap_and_one_out_of_range_is_an_error_once(name):
    body, reference, valid = OPERATORS[name]
    ids = np.array(valid)
    run = compiled(body, TABLE, ids)
    for outside in (4, -5):
        bad = ids.copy()
        bad.flat[-1] = outside
        with pytest.raises(IndexError, match=r"out of range in \w+, along axis .*float32\[5, 4\]"):
            run(TABLE, bad)
        np.testing.assert_array_equal(run(TABLE, ids), reference(TABLE, ids))


def test_the_error_gives_the_index():
    ids = np.array([FAR])
    with pytest.raises(IndexError, match=f"The index {FAR} is out of range in take"):
        compiled(lambda t, i: op.take(t, i, 0), TABLE, ids)(TABLE, ids)


def test_a_constant_index_out_of_range_stops_compiling():
    with pytest.raises(RuntimeError, match="constant index 5 is out of range in take"):
        compiled(lambda table: op.take(table, relax.const([1, 5], "int64"), 0), TABLE)


def test_the_largest_unsigned_index_does_not_count_from_the_end():
    ids = np.array([2**64 - 1], "uint64")
    with pytest.raises(IndexError, match="out of range in take"):
        compiled(lambda table, ids: op.take(table, ids, 0), TABLE, ids)(TABLE, ids)


def test_another_threads_wait_does_not_take_the_error_away():
    ids, gpu = np.array([5]), tvm.rocm()
    machine = relax.VirtualMachine(built(lambda x, i: op.take(x, i, 0), TABLE, ids), gpu)
    result = machine["main"](tvm.runtime.tensor(TABLE, gpu), tvm.runtime.tensor(ids, gpu))
    with ThreadPoolExecutor(1) as other:
        assert isinstance(other.submit(gpu.sync).exception(), IndexError)
        other.submit(gpu.sync).result()
    with pytest.raises(IndexError, match="index 5 "):
        result.numpy()
    gpu.sync()


def test_a_new_thread_does_not_inherit_the_error_of_one_that_has_ended():
    gpu = tvm.rocm()
    machine = relax.VirtualMachine(built(lambda x, i: op.take(x, i, 0), TABLE, np.array([0])), gpu)

    def start(index):
        return machine["main"](*(tvm.runtime.tensor(x, gpu) for x in (TABLE, np.array([index]))))

    with ThreadPoolExecutor(1) as first:
        result = first.submit(start, 5).result()
    with pytest.raises(IndexError, match="index 5 "):
        result.numpy()
    with ThreadPoolExecutor(1) as second:
        np.testing.assert_array_equal(second.submit(lambda: start(1).numpy()).result(), TABLE[[1]])
