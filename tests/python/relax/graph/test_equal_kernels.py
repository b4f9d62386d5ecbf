"""Equal kernels are generated once, in whatever order TVM passes them their sizes."""

import re

import numpy as np
import pytest
import tvm
from tvm import relax, te

import tvm_miopen_fix
from support.attention_models import compare
from support.onnx_models import parse_model, random_array
from support.relax_models import assert_close, load, symbol
from tvm_miopen_fix.library.manifest import read_manifest
from tvm_miopen_fix.tvm_compat.ir import TensorInfo


def test_equal_layers_on_computed_sizes_share_a_kernel(tmp_path):
    blocks = [
        f"c{k} = Conv<pads = [1, 1, 1, 1]>(x{k}, w{k}) x{k + 1} = HardSwish(c{k})" for k in range(6)
    ]
    model = parse_model(
        f"""(float[n, 4, h, w] x) => (float[] x6) {{
            x0 = MaxPool<kernel_shape = [2, 3], strides = [2, 3]>(x) {" ".join(blocks)}
        }}""",
        **{f"w{k}": random_array(4, 4, 3, 3, seed=k) / 3 for k in range(6)},
    )
    compare(model, [{"x": random_array(2, 4, 6, 21)}], tmp_path, kernels="own")
    calls = [call for call in read_manifest(tmp_path / "model.so").calls if "conv" in call.callee]
    assert len({call.nodes for call in calls}) == 6
    assert len({call.callee for call in calls}) == 1


def numbering(order):
    """A kernel that adds 100 times one size and the other, which it takes in this order."""
    sizes = symbol("rows"), symbol("columns")
    x = te.placeholder([size // 2 for size in sizes], "float32")
    y = te.compute(x.shape, lambda i, j: x[i, j] + (100 * sizes[0] + sizes[1]).astype("float32"))
    return te.create_prim_func([x, *(sizes[k] for k in order), y])


def test_a_twin_gets_the_sizes_in_its_own_order():
    sizes = symbol("a"), symbol("b")
    half = TensorInfo([size // 2 for size in sizes], "float32").as_type()
    whole = relax.Var("whole", TensorInfo(sizes, "float32").as_type())
    builder, x = relax.BlockBuilder(), relax.Var("x", half)
    with builder.function("main", [whole, x]):
        for order in ((0, 1), (1, 0)):
            kernel = numbering(order).without_attr("global_symbol").with_attr("op_pattern", 8)
            name = builder.add_func(kernel, "numbering")
            x = builder.emit(relax.call_tir(name, [x, *(sizes[k] for k in order)], half))
        builder.emit_func_output(x)
    executable = tvm.compile(builder.get(), tvm_miopen_fix.target())
    assert len(set(re.findall(r"numbering\d*", executable.as_text()))) == 1
    result = load(executable, tvm.rocm())(np.zeros((5, 8), "f"), np.zeros((2, 4), "f"))
    assert_close(result, np.full((2, 4), 2 * 508, "f"))


def test_kernels_that_differ_only_in_how_their_sizes_come_about_are_one(tmp_path):
    pool = "MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>"
    model = parse_model(
        f"""(float[n, 4, h, w] x) => (float[] a, float[] b) {{
            half = {pool}(x) quarter = {pool}(half)
            a = GlobalAveragePool(half) b = GlobalAveragePool(quarter)
        }}"""
    )
    requests = [
        {"x": random_array(*shape)} for shape in ((2, 4, 7, 22), (1, 4, 1, 1), (0, 4, 5, 3))
    ]
    compare(model, requests, tmp_path)
    calls = read_manifest(tmp_path / "model.so").calls
    means = [call.callee for call in calls if call.nodes[0][0] == "GlobalAveragePool"]
    assert len(means) == 2 and len(set(means)) == 1


def test_a_concatenation_on_computed_sizes_is_still_written_in_place(tmp_path):
    model = parse_model(
        """(float[n, 4, h, w] x) => (float[] y) {
            half = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
            a = Conv(half, u) b = Conv<pads = [1, 1, 1, 1]>(half, v) y = Concat<axis = 1>(a, b)
        }""",
        u=random_array(8, 4, 1, 1),
        v=random_array(4, 4, 3, 3),
    )
    request = {"x": random_array(2, 4, 7, 10)}
    _, launches = compare(model, [request], tmp_path, kernels="own", layout="nchw")
    assert launches == 3


@pytest.mark.parametrize("outputs", ["float[] y", "float[] y, float[] a, float[] b"])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_strided_layers_on_an_input_are_concatenated(outputs, layout, tmp_path):
    model = parse_model(
        f"""(float[n, 4, h, w] x) => ({outputs}) {{
            a = Conv<strides = [2, 2]>(x, u)
            b = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
            y = Concat<axis = 1>(a, b)
        }}""",
        u=random_array(4, 4, 2, 2),
    )
    compare(model, [{"x": random_array(2, 4, 7, 10)}], tmp_path, kernels="own", layout=layout)


def test_one_layer_at_two_scales_has_one_kernel_and_two_contests(tmp_path):
    pool = "MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>"
    model = parse_model(
        f"""(float[n, 4, h, w] x) => (float[] a, float[] b) {{
            half = {pool}(x) quarter = {pool}(half) a = Conv(half, u) b = Conv(quarter, v)
        }}""",
        **{name: random_array(8, 4, 1, 1, seed=k) for k, name in enumerate("uv")},
    )
    before = tvm_miopen_fix.stats()["contests_held"]
    compare(model, [{"x": random_array(2, 4, 7, 22)}], tmp_path, layout="nchw")
    assert tvm_miopen_fix.stats()["contests_held"] - before == 2
    functions = re.findall(rb"__tvm_ffi_(tiled_\w+)", (tmp_path / "model.so").read_bytes())
    assert len(set(functions)) == 1
