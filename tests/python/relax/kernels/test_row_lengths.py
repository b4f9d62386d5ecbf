"""Reductions of symbolic length: the variant that the host picks, and each variant's results."""

import functools
import re
from dataclasses import replace

import pytest
import tvm

from support.kernel_cases import (
    REAL,
    adaptive_pool,
    check,
    group_norm,
    half,
    layer_norm,
    reduction,
    runs,
    softmax,
)
from support.relax_models import kernel_source
from tvm_miopen_fix.relax.kernels import builders, lowering
from tvm_miopen_fix.tvm_compat import tir

LENGTHS = (1, 16, 17, 49, 513, 2049, 17001)
CASES = {
    "sum": reduction("sum", ("n", "w"), 1, dtype="int32"),
    "argmin_of_columns": reduction("argmin", ("w", "n"), 0, dtype="int32"),
    "pool": half(reduction("mean", (1, 8, "n", "w"), (2, 3))),
    "pool_channels_last": half(reduction("mean", (1, "n", "w", 8), (1, 2))),
    "adaptive_pool": adaptive_pool((1, 2, "n", "w"), 1),
    "softmax": softmax(("n", "w"), -1),
    "layer_norm": layer_norm(("n", "w")),
    "group_norm": group_norm((1, 6, "n", "w"), 2),
}


def at(case, *sizes):
    return replace(case, saturating_threads=REAL, sizes=sizes)


@pytest.mark.parametrize("name", CASES)
def test_every_length_is_right(name):
    case = at(CASES[name], *runs(n=[3] * len(LENGTHS), w=LENGTHS))
    check(case, case.compile())


@functools.cache
def scheduled(name):
    functions = []

    @tvm.instrument.pass_instrument
    class Watch:
        def run_after_pass(self, mod, info):
            if info.name == "ScheduleKernels":
                functions.extend(f for f in mod.functions.values() if hasattr(f.body, "block"))

    with tvm.transform.PassContext(instruments=[Watch()]):
        at(CASES[name]).compile("gfx1100")
    (function,) = functions
    return function.body.block.body


def launched_blocks(body, values):
    """Follows the host's branches for the symbols' values, and yields the size of each launch."""

    def evaluate(expr):
        def known(var):
            return tvm.tirx.const(values[var.name], tir.dtype_of(var))

        replaced = tir.rewrite(tvm.tirx.Evaluate(expr), (tir.nodes.Var,), known).value
        return int(tir.analysis().Analyzer().simplify(replaced))

    for statement in builders.statements(body):
        if tir.kind(statement) == "Bind":
            values = values | {statement.var.name: evaluate(statement.value)}
        elif tir.kind(statement) == "IfThenElse":
            taken = statement.then_case if evaluate(statement.condition) else statement.else_case
            yield from launched_blocks(taken, values)
        elif tir.kind(statement) == "AttrStmt":
            yield evaluate(statement.value)


@pytest.mark.parametrize(
    ("name", "n", "w", "blocks"),
    [
        ("sum", 1024, 16, [4]),  # A thread for each row,
        ("sum", 1024, 17, [128]),  # a wave,
        ("sum", 1024, 1024, [128]),
        ("sum", 8, 1024, [8]),  # and a block, sooner if rows are few.
        ("sum", 1024, 1025, [1024]),
        ("pool", 1000, 1000, [256, 1]),  # Several blocks, and a kernel that joins them.
        ("pool", 100, 100, [8]),
        ("argmin_of_columns", 1001, 6, [4]),
        ("softmax", 256, 10, [1]),
    ],
)
def test_the_host_picks_threads_to_suit_the_rows(name, n, w, blocks):
    assert list(launched_blocks(scheduled(name), {"n": n, "w": w})) == blocks


def kernel_count(case):
    source = kernel_source(case.compile(), "llvm")
    return len(re.findall(r"^define [^\n]*amdgpu_kernel", source, re.M))


def test_only_symbolic_lengths_get_more_kernels(monkeypatch):
    cases = [at(reduction("sum", shape, 1)) for shape in (("n", 300), (2, "w"), (10**5, "w"))]
    counts = list(map(kernel_count, cases))
    monkeypatch.setattr(lowering, "SHORTER_ROWS", ())
    assert [n - kernel_count(case) for n, case in zip(counts, cases, strict=True)] == [0, 3, 1]
