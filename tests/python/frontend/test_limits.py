"""Small files that ask for huge work, and sizes whose product overflows."""

import itertools
import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support.onnx_models import parse_model
from tvm_miopen_fix import Session, compile_onnx
from tvm_miopen_fix.errors import ModelError
from tvm_miopen_fix.frontend.importer import import_model
from tvm_miopen_fix.tvm_compat.releases import RELAY, installed_generation

IS_RELAY = installed_generation() is RELAY
relax_only = pytest.mark.skipif(IS_RELAY, reason="Relay has no loops and no symbolic sizes")


@pytest.fixture
def memory_cap():
    """Lets the process grow by 1 GiB, so that a huge allocation fails the test."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def model_of(nodes, inputs="float[2] x", **constants):
    return parse_model(f"({inputs}) => (float[] y) {{ {nodes} }}", **constants)


def refusal_of(model):
    with pytest.raises(ModelError) as caught:
        import_model(model, {})
    return str(caught.value)


def doubling(operator, times, first="x"):
    names = [first, *(f"d{k}" for k in range(times))]
    return " ".join(f"{b} = {operator}({a}, {a})" for a, b in itertools.pairwise(names))


HUGE = {
    "tile_of_constants": ("big = Tile(w, n)", [5 * 10**9]),
    "tile_that_wraps_around": ("big = Tile(x, n)", [2**63 - 1]),
    "expand": ("big = Expand(x, n)", [2**32, 2**31, 2]),
    "constant_of_shape": ("big = ConstantOfShape(n)", [10**5, 10**5]),
    "empty_but_wide": ("big = ConstantOfShape(n)", [0, 2**40, 2**40]),
    "range": ("big = Range(zero, n, one)", 10**12),
    "pad": ("big = Pad(x, n)", [2**62, 2**62]),
    "pad_of_constants": ("big = Pad(w, n)", [0, 10**10]),
    "resize": ("big = Resize(x, , , n)", [2**40]),
    "one_hot": ("i = Cast<to = 7>(x) big = OneHot(i, n, w)", 2**40),
    "window": ("big = HannWindow(n)", 10**9),
    "filter_bank": ("big = MelWeightMatrix(n, n, n, low, high)", 10**5),
    "random": ("big = RandomNormal<shape = [1000000, 1000000]>()", 0),
    "axes": ("s = ConstantOfShape<value = int64[1] {1}>(n) big = Expand(x, s)", [1000]),
    "sizes": ("s = ConstantOfShape<value = int64[1] {1}>(n) big = Reshape(x, s)", [10**6]),
    "outer_product": ("a = Expand(x, n) b = Transpose(a) big = MatMul(a, b)", [10**6, 2]),
    "stride": (
        "a = Reshape(x, n) big = MaxPool<kernel_shape=[1], strides=[4294967297]>(a)",
        [1, 1, 2],
    ),
    "padded_pool": (
        "a = Reshape(x, n) big = MaxPool<kernel_shape = [999999, 999999], "
        "pads = [500000, 500000, 500000, 500000]>(a)",
        [1, 1, 1, 2],
    ),
}


@pytest.mark.parametrize(("nodes", "n"), HUGE.values(), ids=HUGE)
def test_a_huge_tensor_is_refused_by_the_nodes_name(memory_cap, nodes, n):
    numbers = {"w": np.float32([1, 2]), "low": np.float32(0), "high": np.float32(9)}
    model = model_of(f"{nodes} y = Cast<to = 1>(big)", n=n, zero=0, one=1, **numbers)
    message = refusal_of(model)
    assert " 'big' " in message and "and the limit is" in message


def test_a_sequence_of_too_many_parts(memory_cap):
    model = model_of("s = SplitToSequence(x) y = SequenceAt(s, n)", "float[1000000000] x", n=0)
    assert "SplitToSequence 's' asks for 1,000,000,000 parts" in refusal_of(model)


@pytest.mark.parametrize("first", ["x", "w"])
def test_a_chain_that_doubles(first):
    model = model_of(f"{doubling('Concat<axis = 0>', 70, first)} y = Neg(d69)", w=np.float16([1]))
    message = refusal_of(model)
    assert message.startswith("Concat 'd") and "and the limit is" in message


def test_an_input_whose_sizes_overflow():
    model = model_of("y = Neg(x)", f"float[{2**32}, {2**32}] x")
    assert refusal_of(model).startswith("Input 'x' asks for 18,446,744,073,709,551,616 elements")


@pytest.mark.parametrize(
    "node", ["AveragePool<kernel_shape = [1024, 1024]>(a)", "Conv(a, b)", "MatMul(a, a)"]
)
def test_long_sums_of_constants_are_not_computed_while_compiling(node, tmp_path):
    ones = "ConstantOfShape<value = float[1] {1}>"
    nodes = f"a = {ones}(m) b = {ones}(n) long = {node} y = Add(x, long)"
    model = model_of(nodes, "float[1] x", m=[1, 1, 4096, 4096], n=[1, 1, 1024, 1024])
    if IS_RELAY:
        assert "'long' computes too many elements from constants" in refusal_of(model)
    else:
        compile_onnx(model, tmp_path / "model.so")
        assert (tmp_path / "model.so").stat().st_size < 2**28


def test_a_chain_that_reuses_each_value_compiles(tmp_path):
    with opened(model_of(f"{doubling('Add', 40)} y = Neg(d39)"), tmp_path) as session:
        assert session.run({"x": np.float32([1, 2])})["y"].tolist() == [-(2**40), -(2**41)]


def test_a_constant_that_has_only_a_shape(memory_cap):
    model = model_of("y = Add(x, w)")
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[10**10, 2])
    assert "the constant 'w' has a shape, but no values" in refusal_of(model)


@pytest.mark.parametrize(
    ("innermost", "complaint"),
    [("Neg", "f0 'y' brings the nodes that functions add to"), ("f0", "'f0' calls itself")],
)
def test_functions_that_multiply(memory_cap, innermost, complaint):
    model = model_of("y = local.f0(x)")
    model.opset_import.append(helper.make_opsetid("local", 1))
    callees = [*(f"local.f{k}" for k in range(1, 40)), innermost.replace("f0", "local.f0")]
    for level, callee in enumerate(callees):
        header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
        text = f"{header} f{level} (a) => (c) {{ b = {callee}(a) c = {callee}(b) }}"
        model.functions.append(onnx.parser.parse_function(text))
    assert complaint in refusal_of(model)


def nested_loops(depth, condition="", innermost="t0 = Sin(s0)"):
    nodes = innermost
    for k in range(depth):
        result, state = ("y", "x") if k == depth - 1 else (f"t{k + 1}", f"s{k + 1}")
        nodes = f"""{result} = Loop(n, {condition}, {state}) <body = step{k}
            (int64 i{k}, bool c{k}, float[2] s{k}) => (bool go{k}, float[2] t{k})
            {{ go{k} = Identity(c{k}) {nodes} }}>"""
    return nodes


@relax_only
@pytest.mark.parametrize(
    ("nodes", "steps", "complaint"),
    [
        (nested_loops(2), 1024, "Loop 't1' asks for 1,048,576 steps"),
        (nested_loops(5, "yes"), 10, "Loop 't1' asks for 100,000 steps"),
        (
            nested_loops(1, innermost=f"{doubling('Add', 300, 's0')} t0 = Neg(d299)"),
            1024,
            "Loop 'y' brings the nodes that unrolling adds to",
        ),
    ],
    ids=["nested", "with_a_condition", "long_body"],
)
def test_loops_that_multiply(memory_cap, nodes, steps, complaint):
    assert refusal_of(model_of(nodes, n=steps, yes=True)).startswith(complaint)


def opened(model, folder):
    compile_onnx(model, folder / "model.so")
    return Session(folder / "model.so")


@relax_only
def test_modest_nested_loops_still_run(tmp_path):
    with opened(
        model_of(nested_loops(2, "yes", "t0 = Add(s0, x)"), n=3, yes=True), tmp_path
    ) as run:
        assert run.run({"x": np.float32([1, 2])})["y"].tolist() == [10, 20]


@relax_only
@pytest.mark.parametrize(
    "nodes",
    [
        "a = Expand(one, shape)",
        "a = Add(column, row)",
        "b = Sqrt(column) a = Add(b, row)",
        "a = Gather(row, zeros)",
    ],
    ids=["expand", "broadcast", "broadcast_later", "gather"],
)
def test_a_large_constant_is_left_to_the_gpu(tmp_path, nodes):
    side = 6000
    constants = {"one": np.float32(1), "shape": [side, side], "zeros": np.zeros(side, "int64")}
    constants |= {"column": np.zeros((side, 1), "float32"), "row": np.ones((1, side), "float32")}
    model = model_of(f"{nodes} y = Gather(a, i)", "int64 i", **constants)
    with opened(model, tmp_path) as session:
        assert session.run({"i": np.array(side - 1)})["y"].tolist() == [1] * side
    assert (tmp_path / "model.so").stat().st_size < 2**20


@relax_only
def test_a_formula_of_sizes_that_doubles_is_left_to_the_gpu(tmp_path):
    nodes = f"s = Shape(x) f = Cast<to = 1>(s) {doubling('Mul', 40, 'f')} y = Add(x, d39)"
    with opened(model_of(nodes, "float[n] x"), tmp_path) as session:
        assert session.run({"x": np.float32([2])})["y"].tolist() == [3]


@relax_only
@pytest.mark.parametrize(
    ("node", "usual", "total", "huge"),
    [
        ("Expand(x, n)", [2, 3], 6, [[2**32, 2**32], [4, 2**60 + 1], [2**20, 2**20]]),
        ("ConstantOfShape<value = float[1] {1}>(n)", [2, 3], 6, [[2**32, 2**32]]),
        ("Tile(row, n)", [2, 3], 24, [[1, 2**62], [2**31, 2**31]]),
        ("Pad(x, n)", [2, 3], 1, [[2**63 - 1, 2**63 - 1], [2**62, 2**62]]),
        ("Resize(x, , n)", np.float32([5]), 5, [np.float32([1e30]), np.float32([np.inf])]),
    ],
    ids=["expand", "constant_of_shape", "tile", "pad", "resize"],
)
def test_sizes_from_data_that_overflow(tmp_path, node, usual, total, huge):
    usual, x = np.asarray(usual), np.float32([1])
    inputs = f"float[1] x, {'int64' if usual.dtype == 'int64' else 'float'}[{usual.size}] n"
    model = model_of(f"big = {node} y = ReduceSum(big)", inputs, row=np.ones((1, 4), "float32"))
    with opened(model, tmp_path) as session:
        for n in huge:
            with pytest.raises(ValueError, match="'big' asks for too many elements"):
                session.run({"x": x, "n": np.asarray(n)})
        assert session.run({"x": x, "n": usual})["y"].item() == total


@relax_only
def test_sizes_of_inputs_that_overflow(tmp_path):
    nodes = "s = Shape(x) t = Concat<axis = 0>(s, s, s, s) big = Expand(one, t) y = ReduceSum(big)"
    with opened(model_of(nodes, "float[n] x", one=np.float32(1)), tmp_path) as session:
        assert session.run({"x": np.ones(3, "float32")})["y"].item() == 81
        with pytest.raises(ValueError, match=r"Expand 'big' .* n \* n \* n \* n <="):
            session.run({"x": np.ones(2**16, "float32")})


@relax_only
def test_the_lowest_integer_as_the_end_of_a_slice(tmp_path):
    model = model_of(
        "y = Slice(x, last, end, zero, last)", "float[3] x, int64[1] end", last=[-1], zero=[0]
    )
    with opened(model, tmp_path) as session:
        result = session.run({"x": np.float32([1, 2, 3]), "end": np.array([-(2**63)])})
    assert result["y"].tolist() == [3, 2, 1]
