"""An If in a user's own module: no branch may use the memory that another allocates."""

import itertools

import numpy as np
import pytest
import tvm
import tvm_ffi
from tvm import relax

import tvm_miopen_fix
from support.relax_models import assert_close, kernel_calls, load, on_gpu, random, symbol
from tvm_miopen_fix.relax.graph.branches import outline_branches
from tvm_miopen_fix.tvm_compat.ir import TensorInfo, tensor_type_of_rank

op = relax.op


def with_choices(body, shape):
    """A module whose `main` gives `body(choose, a, b, x)`, where `a` and `b` are conditions."""
    types = [TensorInfo((), "bool")] * 2 + [TensorInfo(shape, "float32")]
    parameters = [relax.Var(name, info.as_type()) for name, info in zip("abx", types, strict=True)]
    builder = relax.BlockBuilder()

    def branch(build):
        builder._begin_binding_block()
        result = builder.emit(build())
        return relax.SeqExpr([builder._end_block()], result)

    def choose(condition, yes, no):
        return builder.emit(relax.If(condition, branch(yes), branch(no)))

    with builder.function("main", parameters):
        builder.emit_func_output(body(choose, *parameters))
    return builder.get()


def power(x, exponent):
    return x if exponent == 1 else op.matmul(power(x, exponent - 1), x)


def nested(choose, a, b, x):
    """The memory of a branch is also wanted by its siblings, and after the If."""
    y = choose(
        a,
        lambda: power(choose(b, lambda: power(x, 3), lambda: power(x, 4)), 3),
        lambda: choose(b, lambda: power(x, 5), lambda: x),
    )
    return power(y, 3)


@pytest.mark.parametrize("is_symbolic", [False, True])
def test_every_path_through_nested_branches(is_symbolic):
    size = symbol("n") if is_symbolic else 4
    run = on_gpu(with_choices(nested, (size, size)))
    x = np.linalg.qr(random(4, 4))[0]
    for (a, b), exponent in zip(
        itertools.product([False, True], repeat=2), [3, 15, 36, 27], strict=True
    ):
        assert_close(run(np.array(a), np.array(b), x), np.linalg.matrix_power(x, exponent))


def test_branches_read_tuples_and_sizes_from_outside_and_define_sizes_of_their_own():
    def body(choose, a, _, x):
        builder, n = relax.BlockBuilder.current(), symbol("n")
        x = builder.match_cast(x, TensorInfo((n, 2), "float32").as_type())
        pair = builder.emit(relax.Tuple([op.concat([x, x]), op.negative(op.concat([x, x]))]))

        def recast():
            loose = builder.match_cast(pair[1], tensor_type_of_rank(2, "float32"))
            rows = builder.match_cast(loose, TensorInfo((symbol("m"), 2), "float32").as_type())
            return op.broadcast_to(op.sum(op.exp(rows), [0]), (n, 2))

        y = choose(a, lambda: op.sum(op.reshape(pair[0], (2, n, 2)), [0]), recast)
        return op.add(y, x)

    run, x = on_gpu(with_choices(body, (symbol("rows"), 2))), random(3, 2)
    assert_close(run(np.array(True), np.array(True), x), 3 * x)
    assert_close(run(np.array(False), np.array(True), x), 2 * np.exp(-x).sum(0) + x)


def test_branches_that_differ_only_in_a_constant_stay_apart_and_are_fused():
    def body(choose, a, _, x):
        def scaled(factor):
            return lambda: op.exp(op.abs(x * relax.const(np.full(4, factor, "float32"))))

        return choose(a, scaled(2), scaled(3))

    executable = tvm.compile(with_choices(body, (4,)), tvm_miopen_fix.target())
    assert kernel_calls(executable) == 4  # Each branch is a function, with one kernel.
    run, x = load(executable, tvm.rocm()), random(4)
    for a, factor in (True, 2), (False, 3):
        assert_close(run(np.array(a), np.array(a), x), np.exp(abs(x * factor)))


def test_outlining_is_done_once_and_leaves_the_users_module_alone():
    mod = with_choices(nested, (4, 4))
    once = outline_branches(mod)
    assert (len(mod.functions), len(once.functions)) == (1, 7)
    assert tvm_ffi.structural_equal(once, outline_branches(once))
