"""ONNX models in both layouts, from the file to the simulated GPU."""

import numpy as np
import onnx
import pytest
import tvm
from tvm import relax

from support.onnx_models import parse_model, random_array
from tvm_miopen_fix import compile_onnx, stats
from tvm_miopen_fix.cli import main
from tvm_miopen_fix.tvm_compat import ir

WEIGHTS = {
    "w": random_array(8, 8, 3, 3) / 8,
    "depthwise": random_array(8, 1, 3, 3) / 3,
    "up": random_array(16, 8, 2, 2) / 4,
    "gain": random_array(8, 1, 1),
    "two": np.ones(2, "float32"),
    "groups": np.array([0, 2, -1]),
    "scales": np.array([1, 1, 1.5, 1.5], "float32"),
    "pads": np.array([0, 0, 1, 0, 0, 0, 0, 2]),
}
FROM_PYTORCH = """(float[N, 8, H, 6] x) => (float[N, 8, ?, ?] y) {
    a = Conv<pads = [1, 1, 1, 1]>(x, w)
    grouped = Reshape(a, groups)
    normal = InstanceNormalization(grouped, two, two)
    shape = Shape(a)
    b = Reshape(normal, shape)
    c = Mul(b, gain)
    d = Conv<pads = [1, 1, 1, 1], group = 8>(c, depthwise)
    e = Concat<axis = 1>(d, a)
    f = Resize<mode = "nearest">(e, , scales)
    g = Pad<mode = "reflect">(f, pads)
    h = AveragePool<kernel_shape = [2, 2]>(g)
    y = ConvTranspose<strides = [2, 2]>(h, up)
}"""
FROM_TENSORFLOW = """(float[N, H, 6, 8] x) => (float[N, ?, ?, 8] y) {
    a = Transpose<perm = [0, 3, 1, 2]>(x)
    b = Conv<pads = [1, 1, 1, 1]>(a, w)
    c = Transpose<perm = [0, 2, 3, 1]>(b)
    d = Relu(c)
    e = Add(d, x)
    f = Transpose<perm = [0, 3, 1, 2]>(e)
    g = Conv<strides = [2, 2]>(f, w)
    y = Transpose<perm = [0, 2, 3, 1]>(g)
}"""


@tvm.ir.instrument.pass_instrument
class Transposes:
    def run_after_pass(self, mod, info):
        if info.name == "ChooseLayouts":
            values = relax.analysis.get_var2val(mod["main"]).values()
            self.count = sum(ir.operator_name(value) == "permute_dims" for value in values)


@pytest.mark.parametrize(
    ("graph", "shape", "layout", "transposes"),
    [
        (FROM_PYTORCH, "2,8,4,6", "nhwc", 2),
        (FROM_TENSORFLOW, "2,4,6,8", "auto", 2),
        (FROM_TENSORFLOW, "3,5,6,8", "nhwc", 0),
    ],
    ids=["PyTorch, channels-last", "TensorFlow on a Radeon", "TensorFlow, channels-last"],
)
def test_a_model_matches_and_miopen_gets_the_layout(graph, shape, layout, transposes, tmp_path):
    model, library = str(tmp_path / "model.onnx"), str(tmp_path / "model.so")
    onnx.save(parse_model(graph, **WEIGHTS), model)
    with tvm.transform.PassContext(instruments=[seen := Transposes()]):
        compile_onnx(model, library, layout=layout)
    assert seen.count == transposes

    before = stats()["layers"]
    assert main(["verify", model, library, "--shape", f"x={shape}"]) == 0
    ran = [layer["workload"] for layer in stats()["layers"] if layer not in before]
    assert {"channels-last" in workload for workload in ran} == {layout == "nhwc"}
